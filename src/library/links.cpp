#include "library/links.hpp"

#include <unistd.h>

#include "os/clock.hpp"
#include "os/process_stat.hpp"
#include "os/wait.hpp"

namespace rv::library {
namespace {

// Anyone can listen under any name.
bool connect_to_trusted(Fd& socket, const std::string& address) {
  if (!socket) socket = channel::open_socket();
  if (!channel::connect_to(socket, address)) return false;
  const auto peer = channel::peer_of(socket.get());
  if (peer && channel::is_trusted(*peer)) return true;
  socket.close();
  return false;
}

channel::Totals totals_of(const channel::Board& board) {
  channel::Totals totals{.steps = board.steps, .dropped_phases = board.dropped_phases};
  const Nanos now = monotonic_now();
  for (std::size_t i = 0; i < channel::count_used(board.phases, board.phases_used); ++i) {
    totals.phases[i] = {board.phases[i].begun, {board.phases[i].clock, now}};
  }
  return totals;
}

}  // namespace

void Links::look() {
  // A recorder says nothing on these, so one that is readable has closed.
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
        hand_over(std::exchange(socket, {}), address);
      }
    }
  }
}

void Links::hand_over(Fd socket, const std::string& address) {
  if (memory_.get() < 0) {
    PrivateFd memory(channel::create_memory("runvitals-marks", sizeof(channel::Board)));
    auto board = channel::map_as<channel::Board>(memory.get());
    if (!board) return;
    sockets_.clear();
    memory_ = std::move(memory);
    board_ = board.release();
  }
  if (channel::send(socket.get(), channel::Marks{totals_of(*board_)}, memory_.get())) {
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
