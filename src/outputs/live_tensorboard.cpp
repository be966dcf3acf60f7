#include "outputs/live_tensorboard.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>

#include "model/error.hpp"
#include "model/format.hpp"
#include "model/text.hpp"
#include "os/clock.hpp"
#include "os/warn.hpp"
#include "outputs/event_file.hpp"

namespace rv {

LiveTensorBoard::LiveTensorBoard(const Recording& own, std::string directory,
                                 const TensorBoardPace& pace)
    : own_(own),
      directory_(std::move(directory)),
      pace_(pace),
      claims_(own.path),
      origin_(own.origin) {
  if (!is_wanted()) return;
  launch_ = read_header(own.path).value_or(RunHeader{}).launch;
  // Tasks that were given different directories each fill their own.
  struct stat folder{};
  if (make_directories(directory_)) stat(directory_.c_str(), &folder);
  work_ = format("tensorboard-{:x}", folder.st_ino);
  if (claims_.claim_for_host(work_)) begin();
}

void LiveTensorBoard::update(bool is_last) {
  if (is_wanted() && !file_) take_over(is_last);
  if (!file_) return;
  find_tasks(is_last);
  for (Task& task : tasks_) task.reader.read(task.window);
  append(curves_->take_records(is_last));
  if (is_last && file_ && launch_.may_share_host)
    claims_.hand_on(work_, format("{} {} {}", origin_, curves_->next_period(), name_));
}

void LiveTensorBoard::begin() {
  const std::string host = Seat::of(own_.path).host;
  try {
    auto [file, path] = tensorboard::create_event_file(directory_, host, launch_.may_span_hosts);
    file_ = std::move(file);
    name_ = path.substr(directory_.size());
    start_curves(0);
    append(tensorboard::first_record(wall_now()));
  } catch (const Error& error) {
    give_up(error.what());
  }
}

void LiveTensorBoard::take_over(bool is_last) {
  // The job's exit waits for this, and a long run would be read through for one last point.
  constexpr Nanos kShortRun = 60 * kSecond;
  if (is_last && monotonic_now() - own_.origin > kShortRun) return;
  const auto note = claims_.take_over(work_);
  if (!note) return;
  std::string_view rest = *note;
  origin_ = parse_integer<Nanos>(take_until(rest, ' ')).value_or(origin_);
  start_curves(parse_integer<std::int64_t>(take_until(rest, ' ')).value_or(0));
  name_ = rest;
  file_ = Fd(open((directory_ + name_).c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  if (!file_) give_up(format("cannot write to {}{}: {}", directory_, name_, error_text(errno)));
}

void LiveTensorBoard::start_curves(std::int64_t first_period) {
  curves_.emplace(pace_, launch_.may_span_hosts ? own_.host + '/' : "", !launch_.may_share_host,
                  first_period);
}

void LiveTensorBoard::find_tasks(bool is_last) {
  constexpr Nanos kLongestPause = 60 * kSecond;
  const Nanos now = monotonic_now();
  if (!tasks_.empty() && (!launch_.may_share_host || (now < listing_due_ && !is_last))) return;
  // Tasks join early, and every host lists the one shared folder.
  listing_due_ = now + std::min((now - own_.origin) / 10, kLongestPause);
  const Seat own = Seat::of(own_.path);
  const Nanos from =
      curves_->next_period() == 0 ? 0 : origin_ + curves_->next_period() * pace_.period;
  for (const RecordingPath& path :
       launch_.may_share_host ? list_recordings(own_.path.directory) : std::vector{own_.path}) {
    const Seat seat = Seat::of(path);
    const auto reads_it = [&](const Task& task) { return task.reader.path() == path; };
    if (path.attempt != own_.path.attempt || seat.launch != own.launch || seat.host != own.host ||
        std::ranges::any_of(tasks_, reads_it)) {
      continue;
    }
    tasks_.push_back(
        {RecordingReader(path), TimeWindow({from, kForever}, curves_->add_task(origin_))});
  }
}

void LiveTensorBoard::append(const std::string& records) {
  if (!write_all(file_.get(), records))
    give_up("cannot write to TensorBoard: " + error_text(errno));
}

void LiveTensorBoard::give_up(const std::string& cause) {
  warn(cause + ". `runvitals export --format tensorboard` can write them later.");
  file_.close();
  directory_.clear();
}

}  // namespace rv
