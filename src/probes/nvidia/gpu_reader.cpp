#include "probes/nvidia/gpu_reader.hpp"

#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "model/error.hpp"
#include "model/text.hpp"
#include "os/clock.hpp"
#include "os/file.hpp"
#include "probes/nvidia/device_poller.hpp"

namespace rv {
namespace gpu {
namespace {

constexpr int kMostXidsInRound = 64;
constexpr Nanos kXidPeriod = 50 * kMillisecond;
constexpr Nanos kLongestLead = 20 * kMillisecond;

// The driver queues a device's Xid errors from the moment that they are asked for.
class XidQueue {
 public:
  explicit XidQueue(Driver& driver) : driver_(driver), nvml_(driver.library()) {}

  nvml::Code subscribe(Slot board, nvml::Device handle) {
    if (std::ranges::count(boards_, handle, &Board::handle) != 0) return nvml::kSuccess;
    const nvml::Code code = driver_.attempt(Call::Xid, board, [&] {
      const nvml::Code created = set_ != nullptr ? nvml::kSuccess : nvml_.create_events(&set_);
      if (created != nvml::kSuccess) return created;
      return nvml_.register_events(handle, nvml::kXidEvents, set_);
    });
    if (code == nvml::kSuccess) boards_.push_back({board, handle});
    return code;
  }

  void drain(Round& round) {
    if (boards_.empty() || !(round.last || pace_.due(round.time, kXidPeriod, 200))) return;
    const Nanos began = monotonic_now();
    for (int taken = 0; taken < kMostXidsInRound; ++taken) {
      nvml::EventData event{};
      const auto next = [&] { return nvml_.next_event(set_, &event, 0); };
      if (driver_.attempt(Call::Xid, {}, next) != nvml::kSuccess) break;
      const auto board = std::ranges::find(boards_, event.device, &Board::handle);
      if (board == boards_.end() || event.type != nvml::kXidEvents) continue;
      round.xids.push_back(
          {board->slot, event.gpu_instance, static_cast<std::int64_t>(event.data)});
    }
    pace_.made(round.time, monotonic_now() - began);
  }

 private:
  struct Board {
    Slot slot;
    nvml::Device handle;
  };

  Driver& driver_;
  const nvml::Library& nvml_;
  nvml::EventSet set_ = nullptr;
  std::vector<Board> boards_;
  Pace pace_;
};

class Reader {
 public:
  explicit Reader(SharedProgress& progress) : driver_(library_, progress), xids_(driver_) {}

  void run() {
    if (!await_plan(kForever) || !start()) return;
    do {
      if (!write_all(kSocketDescriptor, encode(make_round()))) return;
    } while (await_plan(plan_.last ? kForever : next_round_time()));
  }

 private:
  bool start() {
    Inventory inventory;
    const nvml::Code loaded = driver_.attempt(Call::Start, {}, [&] {
      return nvml::load(library_, inventory.loader_error) ? nvml::kSuccess : nvml::kLibraryNotFound;
    });
    inventory.code = loaded;
    std::vector<Handles> handles;
    if (loaded == nvml::kSuccess) inventory = take_inventory(driver_, handles);

    for (std::size_t i = 0; i < handles.size(); ++i) {
      const Slot slot = devices_.emplace_back(driver_, handles[i], inventory.devices[i]).slot();
      const nvml::Code code = xids_.subscribe({.index = slot.index}, handles[i].board);
      if (code != nvml::kSuccess) inventory.failures.push_back({Call::Xid, slot, code});
    }
    return write_all(kSocketDescriptor, encode(inventory)) && !devices_.empty();
  }

  Attention attention_for(const DevicePoller& device) const {
    return std::ranges::count(plan_.full, device.slot()) != 0 ? Attention::Full : plan_.by_default;
  }

  Round make_round() {
    const std::size_t polled =
        plan_.by_default == Attention::None ? plan_.full.size() : devices_.size();
    const RoundTerms terms{monotonic_now(), plan_.interval, static_cast<int>(polled), plan_.last};
    Round round{.time = terms.time, .last = plan_.last};
    for (DevicePoller& device : devices_) {
      const Attention attention = attention_for(device);
      if (attention == Attention::None) continue;
      if (auto report = device.poll(terms, attention)) round.reports.push_back(std::move(*report));
    }
    xids_.drain(round);
    return round;
  }

  // Just before the recorder's next tick, so that what it finds waiting is fresh.
  Nanos next_round_time() const {
    const Nanos first = plan_.tick - std::min(plan_.interval / 2, kLongestLead);
    return first + ((monotonic_now() - first) / plan_.interval + 1) * plan_.interval;
  }

  // Returns at the deadline or with a new plan; false once the other end has gone.
  bool await_plan(Nanos deadline) {
    for (;;) {
      pollfd socket{.fd = kSocketDescriptor, .events = POLLIN};
      const timespec timeout = to_timespec(std::max<Nanos>(deadline - monotonic_now(), 0));
      if (ppoll(&socket, 1, deadline == kForever ? nullptr : &timeout, nullptr) == 0) return true;
      char buffer[4096];
      const ssize_t size = read(kSocketDescriptor, buffer, sizeof buffer);
      if (size <= 0 || (socket.revents & POLLHUP) != 0) return false;
      received_.append(buffer, static_cast<std::size_t>(size));
      bool replaced = false;
      while (auto plan = take_message<Plan>(received_)) {
        plan_ = std::move(*plan);
        driver_.set_bans(plan_.bans);
        replaced = true;
      }
      if (replaced) return true;
    }
  }

  nvml::Library library_;
  Driver driver_;
  XidQueue xids_;
  std::vector<DevicePoller> devices_;
  Plan plan_;
  std::string received_;
};

SharedProgress* map_progress() {
  struct stat socket{};
  if (fstat(kSocketDescriptor, &socket) != 0 || !S_ISSOCK(socket.st_mode)) return nullptr;
  void* memory = mmap(nullptr, sizeof(SharedProgress), PROT_READ | PROT_WRITE, MAP_SHARED,
                      kProgressDescriptor, 0);
  return memory != MAP_FAILED ? static_cast<SharedProgress*>(memory) : nullptr;
}

void isolate() {
  // The kernel ends us even inside a driver call. A parent that died before this line is noticed
  // by its closed socket, before the first such call.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  prctl(PR_SET_NAME, kReaderName);
  const rlimit no_core_dumps{};
  setrlimit(RLIMIT_CORE, &no_core_dumps);
  // A reader stuck in the kernel must not hold the job's pipes open.
  for (const auto& name : list_directory("/proc/self/fd").value_or(std::vector<std::string>{})) {
    const int descriptor = parse_integer<int>(name).value_or(0);
    if (descriptor > kSocketDescriptor) close(descriptor);
  }
}

}  // namespace
}  // namespace gpu

int run_gpu_reader() {
  gpu::SharedProgress* progress = gpu::map_progress();
  if (progress == nullptr) {
    write_all(STDERR_FILENO,
              "runvitals starts its GPU reader by itself. Try `runvitals doctor`.\n");
    return 2;
  }
  gpu::isolate();
  try {
    gpu::Reader(*progress).run();
  } catch (const Error&) {
    // The plan is from another version, and so is any answer: it tells the other end as much.
    write_all(gpu::kSocketDescriptor, gpu::encode(gpu::Inventory{}));
    return 1;
  }
  return 0;
}

}  // namespace rv
