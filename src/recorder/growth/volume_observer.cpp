#include <algorithm>
#include <utility>

#include "model/secrets.hpp"
#include "probes/linux/volumes/space_reader.hpp"
#include "recorder/growth/volume_finder.hpp"
#include "recorder/observer.hpp"

namespace rv {
namespace {

// Samples the free space of the volumes that the job writes to.
class VolumeObserver : public Observer {
 public:
  explicit VolumeObserver(const ObserverContext& context)
      : context_(context), finder_(context.header.command) {}

  void follow(Nanos now, std::span<const JobProcess> processes, bool is_last) override {
    constexpr Nanos kPatienceAtEnd = 100 * kMillisecond;
    const bool has_news = finder_.follow(now, processes);
    const double written = context_.written_bytes ? context_.written_bytes() : 0;
    if (awaited_ > 0) take(reader_.collect(), now, written);
    if (has_news || is_last || is_due(now, written)) ask(now, written, has_news || is_last);
    if (is_last) take(reader_.collect(kPatienceAtEnd), now, written);
  }

 private:
  static constexpr double kNotableWrite = 64 << 10;

  struct Watched {
    Subject subject;  // It has no id until the job is known to use the volume.
    std::optional<VolumeSpace> space;
    Nanos sampled = 0;
    double written_at_question = 0;
    double written_before_space = 0;
  };

  bool is_due(Nanos now, double written) const {
    const double fresh = written - written_at_question_;
    if (fresh >= kNotableWrite && fresh >= least_room_ / 20) return true;
    return is_due_again(now, asked_, fresh >= kNotableWrite ? kSecond : 5 * kSecond);
  }

  // A volume that is only a guess is asked once the job has written enough to show on it.
  void ask(Nanos now, double written, bool asks_all) {
    asks_all |= written - written_at_guesses_ >= kNotableWrite;
    std::map<std::string, std::string> paths;
    for (const auto& [device, found] : finder_.volumes()) {
      Watched& watched = watched_[device];
      if (!asks_all && !found.is_used && watched.subject.id == kNoSubject) continue;
      paths[device] = found.path;
      watched.written_at_question = written;
    }
    reader_.ask(paths);
    awaited_ = std::ssize(paths);
    asked_ = now;
    written_at_question_ = written;
    if (asks_all) written_at_guesses_ = written;
  }

  void take(const SpaceReader::Answers& answers, Nanos now, double written) {
    awaited_ -= std::ssize(answers);
    for (const auto& [device, space] : answers) {
      if (!space) continue;
      const FoundVolume& found = finder_.volumes().at(device);
      Watched& watched = watched_[device];
      const double since =
          written - std::exchange(watched.written_before_space, watched.written_at_question);
      const auto before = std::exchange(watched.space, space);
      if (watched.subject.id != kNoSubject || found.is_used) {
        report(found, watched, *space, now);
      } else if (before && is_filled_by_job(*before, *space, since)) {
        report(found, watched, *before, now);
        report(found, watched, *space, now);
      }
    }
    if (answers.empty()) return;
    least_room_ = kNoLimit;
    for (const auto& [device, watched] : watched_) {
      if (watched.subject.id != kNoSubject && watched.space->free_bytes > 0)
        least_room_ = std::min(least_room_, watched.space->free_bytes);
    }
  }

  // The job's count includes what it writes to pipes, so the fall must be a good part of that, or
  // of the room that there was.
  static bool is_filled_by_job(const VolumeSpace& before, const VolumeSpace& after,
                               double written) {
    const double fall = before.free_bytes - after.free_bytes;
    return fall >= kNotableWrite && written >= 0.8 * fall &&
           (fall >= written / 2 || fall >= before.free_bytes / 50);
  }

  void report(const FoundVolume& found, Watched& watched, const VolumeSpace& space, Nanos now) {
    Subject& subject = watched.subject;
    const VolumeInfo info{hide_secrets_in(found.mount_point),
                          context_.options.hides_arguments ? "" : hide_secrets_in(found.folder)};
    if (subject.id == kNoSubject) subject = {.id = context_.ids.next(), .began = now};
    if (subject.info != Subject::Info(info)) {
      subject.info = info;
      context_.sink.describe(subject);
    }
    Sample sample{subject.id, now, watched.sampled == 0 ? 0 : now - watched.sampled};
    watched.sampled = now;
    sample.readings.set(Metric::VolumeFreeBytes, space.free_bytes);
    sample.readings.set(Metric::VolumeTotalBytes, space.total_bytes);
    sample.readings.set(Metric::VolumeFreeFiles, space.free_files);
    context_.sink.sample(sample);
  }

  static constexpr double kNoLimit = 0x1p63;

  ObserverContext context_;
  VolumeFinder finder_;
  SpaceReader reader_;
  std::map<std::string, Watched> watched_;
  std::ptrdiff_t awaited_ = 0;
  Nanos asked_ = 0;
  double written_at_question_ = 0;
  double written_at_guesses_ = 0;
  double least_room_ = kNoLimit;
};

}  // namespace

std::unique_ptr<Observer> observe_volumes(const ObserverContext& context) {
  return std::make_unique<VolumeObserver>(context);
}

}  // namespace rv
