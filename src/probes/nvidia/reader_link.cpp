#include "probes/nvidia/reader_link.hpp"

#include <algorithm>
#include <cerrno>

#include "model/error.hpp"
#include "model/format.hpp"

namespace rv::gpu {
namespace {

// A healthy driver can stall for seconds while a job frees memory, so a ban is not for ever.
constexpr Nanos kFirstBan = 30 * kSecond;
constexpr Nanos kLongestBan = 3600 * kSecond;
constexpr int kBansThatCondemnDevice = 3;
constexpr int kMostEarlyDeaths = 3;
constexpr Nanos kEarly = 60 * kSecond;
constexpr std::size_t kMostStuckReaders = 3;

// In hang limits. Without persistence mode, starting the driver takes seconds for each GPU.
int allowance_for(Call call) {
  if (call == Call::Start) return 30;
  return call == Call::Identify ? 5 : 1;
}

// Trying one of these again takes a new reader.
bool is_made_only_at_start(Call call) {
  return call == Call::Identify || call == Call::Slices || call == Call::Xid ||
         call == Call::Everything;
}

bool is_optional(Call call) {
  return call == Call::Ecc || call == Call::Activity || call == Call::MpsClients ||
         call == Call::GraphicsClients || call == Call::PowerLimit;
}

}  // namespace

News ReaderLink::poll(Nanos now) {
  News news;
  process_.reap_killed();
  if (closed_) return news;
  if (!process_.running()) {
    start(now, news);
    return news;
  }
  const bool alive = process_.receive(received_);
  read_messages(news);
  if (closed_) return news;
  if (alive) {
    check_for_hang(now, news);
    lift_bans(now);
  } else {
    replace_reader(now, "crashed", news);
  }
  return news;
}

void ReaderLink::start(Nanos now, News& news) {
  if (process_.reap_killed() >= kMostStuckReaders) {
    news.notices.emplace_back("GPU readings paused because the NVIDIA driver stopped answering.");
    return;
  }
  if (!process_.start()) {
    give_up(format("the GPU reader could not be started ({})", error_text(errno)), news);
    return;
  }
  received_.clear();
  introduced_ = false;
  last_progress_ = {};
  stuck_for_ = 0;
  started_ = last_poll_ = plan_.tick = now;
  send_plan();
}

void ReaderLink::read_messages(News& news) {
  try {
    if (!introduced_) {
      news.inventory = take_message<Inventory>(received_);
      if (!news.inventory) return;
      introduced_ = true;
      if (news.inventory->devices.empty()) {
        closed_ = true;
        process_.kill();
      }
    }
    while (auto round = take_message<Round>(received_)) news.rounds.push_back(std::move(*round));
  } catch (const Error& error) {
    give_up(error.what(), news);
  }
}

void ReaderLink::check_for_hang(Nanos now, News& news) {
  const Progress progress = process_.progress();
  // A long gap between polls means that we were suspended, and the reader probably with us.
  const Nanos gap = std::min(now - last_poll_, std::max(2 * plan_.interval, hang_limit_ / 4));
  const bool stuck = progress.call != Call::None && progress == last_progress_;
  stuck_for_ = stuck ? stuck_for_ + gap : 0;
  last_progress_ = progress;
  last_poll_ = now;

  if (stuck_for_ >= hang_limit_ * allowance_for(progress.call)) replace_reader(now, "hung", news);
}

void ReaderLink::replace_reader(Nanos now, std::string_view what_happened, News& news) {
  const Progress progress = process_.progress();
  process_.kill();
  if (progress.call == Call::Start) {
    give_up(
        format("the NVIDIA driver {} while starting. Check that nvidia-smi works", what_happened),
        news);
    return;
  }
  if (progress.call == Call::None) {
    early_deaths_ = now - started_ < kEarly ? early_deaths_ + 1 : 1;
    if (early_deaths_ >= kMostEarlyDeaths) {
      give_up("the GPU reader keeps ending unexpectedly", news);
      return;
    }
    news.notices.emplace_back("The GPU reader ended unexpectedly and was restarted.");
  } else {
    news.notices.push_back(format(
        "The NVIDIA driver {} while reading the {} of {}. Recording went on without that reading.",
        what_happened, subject_of(progress.call), label_of(progress.slot)));
    ban({progress.call, progress.slot}, now);
    const auto on_device = [&](const Ban& each) { return each.slot == progress.slot; };
    if (std::ranges::count_if(plan_.bans, on_device) >= kBansThatCondemnDevice) {
      news.notices.push_back(
          format("{} was left alone after repeated driver failures.", label_of(progress.slot)));
      ban({Call::Everything, progress.slot}, now);
    }
  }
  start(now, news);
}

void ReaderLink::ban(Ban ban, Nanos now) {
  auto offence = std::ranges::find(offences_, ban, &Offence::ban);
  if (offence == offences_.end()) offence = offences_.insert(offence, {ban});
  offence->term = std::clamp(offence->term * 4, kFirstBan, kLongestBan);
  offence->until = now + offence->term;
  plan_.bans.push_back(ban);
}

void ReaderLink::lift_bans(Nanos now) {
  for (Offence& offence : offences_) {
    if (offence.until == 0 || now < offence.until) continue;
    offence.until = 0;
    std::erase(plan_.bans, offence.ban);
    if (is_made_only_at_start(offence.ban.call)) process_.kill();
    send_plan();
  }
}

void ReaderLink::watch(std::vector<Slot> full, Attention on_others) {
  if (full == plan_.full && on_others == plan_.by_default) return;
  plan_.full = std::move(full);
  plan_.by_default = on_others;
  send_plan();
}

void ReaderLink::set_pace(Nanos interval, Nanos tick) {
  plan_.interval = interval;
  plan_.tick = tick;
  send_plan();
}

void ReaderLink::ask_for_last_round() {
  plan_.last = true;
  send_plan();
}

void ReaderLink::resume_rounds() {
  plan_.last = false;
  send_plan();
}

std::string ReaderLink::explain_silence() const {
  const Progress progress = process_.running() ? process_.progress() : Progress{};
  if (progress.call == Call::None) return "";
  if (!introduced_) return "GPUs were not read: the NVIDIA driver was still starting at the end.";
  return format(
      "The last GPU reading is missing: the NVIDIA driver was still reading the {} of {}.",
      subject_of(progress.call), label_of(progress.slot));
}

// Plans are small and rare, so one is refused only by a reader that is dead or about to be.
void ReaderLink::send_plan() {
  if (process_.running()) process_.send(encode(plan_));
}

void ReaderLink::close() {
  closed_ = true;
  process_.end();
}

void ReaderLink::give_up(std::string_view reason, News& news) {
  news.notices.push_back(format("GPUs cannot be read: {}.", reason));
  closed_ = true;
  process_.kill();
}

std::string explain_start(const Inventory& inventory) {
  if (!inventory.loader_error.empty()) {
    return format("GPUs cannot be read: NVIDIA's library does not load ({}). Reinstall the driver.",
                  inventory.loader_error);
  }
  switch (inventory.code) {
    case nvml::kSuccess:
    case nvml::kLibraryNotFound:
    case nvml::kDriverNotLoaded:
    case nvml::kNoGpuFound: return "";
    case nvml::kDriverMismatch:
      return "GPUs cannot be read: NVIDIA driver/library version mismatch. After a driver upgrade, "
             "reboot or reload the kernel module.";
    default:
      return format("GPUs cannot be read: NVML did not start ({}). Check that nvidia-smi works.",
                    nvml::describe(inventory.code));
  }
}

std::string explain_failure(const Failure& failure, std::string_view device_name) {
  const nvml::Code code = failure.code;
  const bool lacking = code == nvml::kNotSupported || code == nvml::kFunctionNotFound;
  const bool refused = code == nvml::kNoPermission || code == nvml::kBlockedBySystem;
  if (code == nvml::kSkipped || (lacking && is_optional(failure.call))) return "";
  if (refused && failure.call == Call::Identify) return "";  // A scheduler gave it to another job.
  // Naming the model makes one notice of what is true of all GPUs of that model.
  if (lacking && !device_name.empty()) {
    return format("{} does not report its {} ({}).", device_name, subject_of(failure.call),
                  nvml::describe(code));
  }
  return format("The {} of {} could not be read ({}).", subject_of(failure.call),
                label_of(failure.slot), nvml::describe(code));
}

}  // namespace rv::gpu
