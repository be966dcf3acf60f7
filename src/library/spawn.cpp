#include "library/spawn.hpp"

#include <dlfcn.h>
#include <sched.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <memory>

#include "channel/messages.hpp"
#include "model/error.hpp"
#include "model/format.hpp"
#include "model/text.hpp"
#include "os/file.hpp"

namespace rv::library {
namespace {

std::string own_path() {
  Dl_info info{};
  if (dladdr(reinterpret_cast<void*>(&own_path), &info) == 0) return "";
  const std::unique_ptr<char, void (*)(void*)> path(realpath(info.dli_fname, nullptr), std::free);
  return path ? path.get() : "";
}

// Taken at load time, because the name may be relative to a folder that the job then leaves.
const std::string& library_path = *new std::string(own_path());

struct Launch {
  const char* program = nullptr;
  char** arguments = nullptr;
  posix_spawn_file_actions_t actions{};
  posix_spawnattr_t attributes{};
  int pid = 0;
  int error = ECHILD;
};

// Runs in a go-between that shares the caller's memory while the calling thread is suspended.
int spawn_and_leave(void* argument) {
  auto& launch = *static_cast<Launch*>(argument);
  // The child inherits this, so a recorder around the job knows it even before its exec.
  prctl(PR_SET_NAME, channel::kWatcherName);
  launch.error = posix_spawn(&launch.pid, launch.program, &launch.actions, &launch.attributes,
                             launch.arguments, environ);
  return 0;
}

}  // namespace

std::string find_program() {
  // From lib/, from lib/<architecture>/ or `pip install --target`, and from site-packages.
  constexpr std::array kWaysUp{"..", "../..", "../../../../.."};
  const std::string folder = library_path.substr(0, library_path.rfind('/') + 1);
  struct stat library{};
  if (stat(library_path.c_str(), &library) == 0) {
    for (const char* up : kWaysUp) {
      std::string path = format("{}{}/bin/runvitals", folder, up);
      // The way up may lead out of the installation, into a folder that anyone can write to.
      struct stat program{};
      if (stat(path.c_str(), &program) == 0 && program.st_uid == library.st_uid) return path;
    }
  }
  const char* search_path = std::getenv("PATH");
  for (const std::string_view entry : split(search_path == nullptr ? "" : search_path, ':')) {
    std::string path = format("{}/runvitals", entry);
    struct stat program{};
    if (entry.starts_with('/') && stat(path.c_str(), &program) == 0 && S_ISREG(program.st_mode)) {
      return path;
    }
  }
  throw Error(format("the runvitals program is neither beside {} nor on PATH; install it again",
                     library_path));
}

int spawn_detached(const std::string& program, std::vector<std::string> arguments,
                   const std::array<int, 5>& descriptors) {
  std::vector<char*> pointers;
  pointers.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) pointers.push_back(argument.data());
  pointers.push_back(nullptr);
  std::vector<std::max_align_t> stack((128 << 10) / sizeof(std::max_align_t));

  Launch launch{program.c_str(), pointers.data()};
  posix_spawn_file_actions_init(&launch.actions);
  for (std::size_t i = 0; i < descriptors.size(); ++i) {
    posix_spawn_file_actions_adddup2(&launch.actions, descriptors[i], static_cast<int>(i));
  }
  posix_spawnattr_init(&launch.attributes);
  posix_spawnattr_setflags(&launch.attributes, POSIX_SPAWN_SETSID);

  // The job's handlers must not run in the go-between. With no exit signal, it is hidden from
  // ordinary wait calls; exec would undo that, which is why there is a go-between at all.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const int between =
      clone(spawn_and_leave, stack.data() + stack.size(), CLONE_VM | CLONE_VFORK, &launch);
  if (between < 0) {
    launch.error = errno;
  } else {
    waitpid(between, nullptr, __WCLONE);
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  posix_spawnattr_destroy(&launch.attributes);
  posix_spawn_file_actions_destroy(&launch.actions);
  if (launch.error != 0)
    throw Error(format("cannot run {}: {}", program, error_text(launch.error)));
  return launch.pid;
}

}  // namespace rv::library
