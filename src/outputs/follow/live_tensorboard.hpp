#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <deque>
#include <optional>

#include "model/error.hpp"
#include "model/format.hpp"
#include "model/text.hpp"
#include "os/clock.hpp"
#include "os/file.hpp"
#include "os/warn.hpp"
#include "outputs/follow/followed_attempt.hpp"
#include "outputs/follow/host_claim.hpp"
#include "outputs/tensorboard/event_file.hpp"
#include "outputs/tensorboard/tensorboard.hpp"

namespace rv {

// Writes TensorBoard's curves while the job runs. One follower writes for all the tasks on its
// host. If its task ends before theirs, another continues the same file.
class LiveTensorBoard {
 public:
  // An empty `directory` turns it off.
  LiveTensorBoard(FollowedAttempt& attempt, std::string directory, const TensorBoardPace& pace)
      : attempt_(attempt),
        own_(attempt.own().recording()),
        directory_(std::move(directory)),
        pace_(pace),
        origin_(own_.origin) {
    if (directory_.empty()) return;
    launch_ = read_header(own_.path).value_or(RunHeader{}).launch;
    // Tasks that were given different directories each fill their own.
    struct stat folder{};
    if (make_directories(directory_)) stat(directory_.c_str(), &folder);
    claim_.emplace(own_.path, format("tensorboard-{:x}", folder.st_ino));
    try_to_start(/*is_last=*/false);
    add_new_tasks();
  }

  bool is_wanted() const { return claim_.has_value(); }

  // Starts to write if no other follower on this host does.
  void try_to_start(bool is_last) {
    // The job's exit waits for this, and a long run would be read through for one last point.
    constexpr Nanos kShortRun = 60 * kSecond;
    if (is_last && monotonic_now() - own_.origin > kShortRun) return;
    if (!claim_ || claim_->is_held() || !claim_->try_take()) return;
    if (claim_->is_first_holder()) {
      create_file();
    } else if (!claim_->note().empty()) {
      continue_file(claim_->note());
    } else {
      // The writer died, so its file may end in the middle of a record.
      claim_.reset();
    }
  }

  bool needs_other_tasks() const { return file_ && launch_.may_share_host; }

  // Subscribes to the recordings that were found since the last call.
  void add_new_tasks() {
    if (!file_) return;
    const Nanos from =
        curves_->next_period() == 0 ? 0 : origin_ + curves_->next_period() * pace_.period;
    const std::size_t count = launch_.may_share_host ? attempt_.on_host().size() : 1;
    for (std::size_t task = windows_.size(); task < count; ++task) {
      windows_.emplace_back(Window{from, kForever}, curves_->add_task(origin_));
      attempt_.on_host()[task]->add_sink(windows_.back());
    }
  }

  // The host's recordings must be up to date.
  void update(bool is_last) {
    if (!curves_) return;
    // They are taken even after a failure, since points would otherwise pile up.
    const std::string records = curves_->take_records(is_last);
    if (file_) append(records);
  }

  // Leaves the file to the next follower.
  void hand_over() {
    if (claim_ && needs_other_tasks())
      claim_->release(format("{} {} {}", origin_, curves_->next_period(), file_name_));
  }

 private:
  void create_file() {
    const std::string host = WriterName::of(own_.path).host;
    try {
      auto [file, path] = tensorboard::create_event_file(directory_, host, launch_.may_span_hosts);
      file_ = std::move(file);
      file_name_ = path.substr(directory_.size());
      start_curves(0);
      append(tensorboard::first_record(wall_now()));
    } catch (const Error& error) {
      give_up(error.what());
    }
  }

  void continue_file(std::string_view note) {
    origin_ = parse_integer<Nanos>(take_until(note, ' ')).value_or(origin_);
    start_curves(parse_integer<std::int64_t>(take_until(note, ' ')).value_or(0));
    file_name_ = note;
    const std::string path = directory_ + file_name_;
    file_ = Fd(open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
    if (!file_) give_up(format("cannot write to {}: {}", path, error_text(errno)));
  }

  void start_curves(std::int64_t first_period) {
    curves_.emplace(pace_, launch_.may_span_hosts ? own_.host + '/' : "", !launch_.may_share_host,
                    first_period);
  }

  void append(const std::string& records) {
    if (!write_all(file_.get(), records))
      give_up("cannot write to TensorBoard: " + error_text(errno));
  }

  void give_up(const std::string& cause) {
    warn(cause + ". `runvitals export --format tensorboard` can write them later.");
    file_.close();
    claim_.reset();
  }

  FollowedAttempt& attempt_;
  const Recording& own_;
  std::string directory_;
  TensorBoardPace pace_;
  Launch launch_;
  std::optional<HostClaim> claim_;

  // These are used while this follower is the one that writes.
  std::string file_name_;  // Relative to the directory.
  Fd file_;
  Nanos origin_;
  std::optional<HostCurves> curves_;
  std::deque<TimeWindow> windows_;  // One for each recording that is subscribed to.
};

}  // namespace rv
