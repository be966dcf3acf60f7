#include "library/recorder_connections.hpp"

#include <unistd.h>

#include "os/clock.hpp"
#include "os/process_stat.hpp"
#include "os/wait.hpp"

namespace rv::library {
namespace {

// Any user can listen at any address, so the peer's user is checked.
bool connect_to_trusted(Fd& socket, const std::string& address) {
  if (!socket) socket = channel::open_socket();
  if (!channel::connect_to(socket, address)) return false;
  const auto peer = channel::peer_of(socket.get());
  if (peer && channel::is_trusted(*peer)) return true;
  socket.close();
  return false;
}

channel::MarkTotals totals_of(const channel::SharedMarks& shared_marks) {
  channel::MarkTotals totals{.steps = shared_marks.steps,
                             .dropped_phases = shared_marks.dropped_phases};
  const Nanos now = monotonic_now();
  for (std::size_t i = 0; i < channel::count_used(shared_marks.phases, shared_marks.phases_used);
       ++i) {
    totals.phases[i] = {shared_marks.phases[i].begun, {shared_marks.phases[i].clock, now}};
  }
  return totals;
}

}  // namespace

void RecorderConnections::connect_to_new() {
  // A recorder sends nothing on these sockets, so one that is readable has been closed.
  std::erase_if(sockets_, [](const auto& link) {
    const int socket = link.second.get();
    return socket < 0 || wait_readable(std::array{socket}, 0)[0];
  });
  std::vector<int> lineage = lineage_of(getppid());
  lineage.push_back(getpid());
  Fd socket;
  for (const int pid : lineage) {
    for (int slot = 0; slot < channel::kSlots; ++slot) {
      const std::string address = addresses_.of(pid, slot);
      if (!sockets_.contains(address) && connect_to_trusted(socket, address)) {
        share_marks(std::exchange(socket, {}), address);
      }
    }
  }
}

void RecorderConnections::share_marks(Fd socket, const std::string& address) {
  if (memory_.get() < 0) {
    PrivateFd memory(channel::create_memory("runvitals-marks", sizeof(channel::SharedMarks)));
    auto shared_marks = channel::map_as<channel::SharedMarks>(memory.get());
    if (!shared_marks) return;
    sockets_.clear();
    memory_ = std::move(memory);
    shared_marks_ = shared_marks.release();
  }
  if (channel::send(socket.get(), channel::Marks{totals_of(*shared_marks_)}, memory_.get())) {
    sockets_.emplace(address, PrivateFd(std::move(socket)));
  }
}

Fd connect_to_wrapper() {
  const channel::Addresses addresses;
  Fd socket;
  for (const int pid : lineage_of(getppid())) {
    if (connect_to_trusted(socket, addresses.of(pid, channel::kWrapperSlot))) return socket;
  }
  return {};
}

}  // namespace rv::library
