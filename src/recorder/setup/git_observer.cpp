#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <filesystem>

#include "model/error.hpp"
#include "model/format.hpp"
#include "model/observations/observation.hpp"
#include "model/text.hpp"
#include "os/signal_set.hpp"
#include "os/wait.hpp"
#include "recorder/observer.hpp"
#include "recorder/supervision/helper_process.hpp"

namespace rv {
namespace {

bool is_in_repository(const std::filesystem::path& folder) {
  std::error_code ignored;
  return exists(folder / ".git", ignored) ||
         (folder.has_relative_path() && is_in_repository(folder.parent_path()));
}

// The code is beside the job's script, or else in its working directory.
void enter_repository_of_script(const std::vector<std::string>& command) {
  for (const std::string& word : command) {
    std::error_code ignored;
    const auto folder = std::filesystem::canonical(word, ignored).parent_path();
    if (word.ends_with(".py") && is_in_repository(folder) && chdir(folder.c_str()) == 0) return;
  }
}

// Runs in a child, because every step may wait for a disk.
int run_git(const RunHeader& header, const std::string& working_directory, const Fd& output) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // In a session of its own, git and its filters cannot use the job's terminal, and end together.
  setsid();
  const sigset_t all = all_signals();
  sigprocmask(SIG_UNBLOCK, &all, nullptr);
  become_helper("rv-git", "", {output.get()});
  dup2(STDOUT_FILENO, STDERR_FILENO);
  dup2(output.get(), STDOUT_FILENO);
  if (chdir(working_directory.c_str()) != 0) return 1;
  enter_repository_of_script(header.command);
  if (!is_in_repository(std::filesystem::current_path())) return 1;
  // Git must not take a lock that the job may want, start a daemon, or fetch for a partial clone.
  setenv("GIT_NO_LAZY_FETCH", "1", 1);
  return execlp("git", "git", "--no-optional-locks", "-c", "core.fsmonitor=", "status",
                "--porcelain=v2", "--branch", "--no-ahead-behind", "--no-renames",
                "--untracked-files=no", nullptr);
}

// Header lines begin with '#', and each other line is a changed file.
Variables parse_git_status(std::string_view text) {
  Variables setup;
  bool is_dirty = false;
  for (std::string_view line : split(trim(text), '\n')) {
    is_dirty |= take_word(line) != "#";
    if (take_word(line) == "branch.oid" && trim(line) != "(initial)")
      setup[setup_key::kGitCommit] = trim(line);
  }
  if (!setup.empty()) setup[setup_key::kGitDirty] = is_dirty ? "true" : "false";
  return setup;
}

// Asks git once for the commit of the job's code, and whether a tracked file differs from it.
class GitObserver : public Observer {
 public:
  explicit GitObserver(const ObserverContext& context) : context_(context) {}

  void follow(Nanos now, std::span<const JobProcess> processes, bool is_last) override {
    constexpr Nanos kPatienceAtEnd = 100 * kMillisecond;
    if (!std::exchange(has_started_, true)) start(processes);
    if (output_ && wait_readable(output_, is_last ? now + kPatienceAtEnd : now)) read_answer(now);
    if (git_ != 0 && is_last && kill(-git_, SIGKILL) != 0) kill(git_, SIGKILL);
    if (git_ != 0 && !output_) reap(git_);
  }

  bool owns(int pid) const override { return pid == git_; }
  void reap(int pid) override {
    if (waitpid(pid, nullptr, WNOHANG) != 0) git_ = 0;
  }

 private:
  void start(std::span<const JobProcess> processes) {
    const bool is_elsewhere = context_.header.attached && !processes.empty();
    const std::string folder = is_elsewhere ? format("/proc/{}/cwd", processes.front().pid) : ".";
    try {
      Pipe pipe = Pipe::open();
      git_ = fork_helper([&] { return run_git(context_.header, folder, pipe.write_end); });
      output_ = std::move(pipe.read_end);
    } catch (const Error&) {
      return;  // At a limit on processes or descriptors, the job needs them more.
    }
  }

  // Git writes once it has looked at every file, so the first block has the answer.
  void read_answer(Nanos now) {
    std::array<char, 4096> block{};
    const ssize_t size = read(output_.get(), block.data(), block.size());
    output_.close();
    const Variables setup =
        parse_git_status({block.data(), block.data() + std::max<ssize_t>(size, 0)});
    context_.sink.event(observed(now, kJobSubject, Labels{.setup = setup}));
  }

  ObserverContext context_;
  bool has_started_ = false;
  int git_ = 0;
  Fd output_;
};

}  // namespace

std::unique_ptr<Observer> observe_git(const ObserverContext& context) {
  // A thousand tasks that each checked the same tree would overload a shared disk.
  if (context.header.launch.task > 0) return nullptr;
  return std::make_unique<GitObserver>(context);
}

}  // namespace rv
