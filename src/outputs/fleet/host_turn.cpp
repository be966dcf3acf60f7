#include "outputs/fleet/host_turn.hpp"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <cerrno>

#include "model/format.hpp"
#include "store/attempts.hpp"

namespace rv::fleet {

HostTurn::HostTurn(const RecordingPath& recording) {
  // Tasks may spell the directory differently.
  struct stat folder{};
  stat(recording.directory.c_str(), &folder);
  const Seat seat = Seat::of(recording);
  name_ = format("runvitals-export.{:x}.{:x}.{}.{}.{}", folder.st_dev, folder.st_ino,
                 recording.attempt, seat.launch, seat.host);
}

bool HostTurn::take(bool otherwise) {
  sockaddr_un address{.sun_family = AF_UNIX};
  name_.copy(address.sun_path + 1, sizeof address.sun_path - 1);
  socket_ = Fd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (bind(socket_.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0) return true;
  return errno != EADDRINUSE && otherwise;
}

}  // namespace rv::fleet
