#include "store/writer_identity.hpp"

#include <sys/utsname.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>

#include "model/text.hpp"
#include "os/file.hpp"
#include "os/process_stat.hpp"

namespace rv {

WriterIdentity own_identity() {
  utsname system{};
  uname(&system);
  const auto stat = read_process_stat(getpid());
  const char* name = std::getenv("RUNVITALS_HOST");
  return {.host = name != nullptr && *name != '\0' ? name : system.nodename,
          .boot_id = std::string(trim(read_file("/proc/sys/kernel/random/boot_id").value_or(""))),
          .pid_namespace = read_link("/proc/self/ns/pid").value_or(""),
          .pid = getpid(),
          .start_ticks = stat ? stat->start_ticks : 0};
}

bool is_known_gone(const WriterIdentity& writer) {
  // A follower asks every second, and a reader for each of a thousand recordings.
  static const WriterIdentity own = own_identity();
  const bool may_be_elsewhere = own.boot_id.empty() && writer.host != own.host;
  if (writer.pid <= 0 || may_be_elsewhere || writer.boot_id != own.boot_id ||
      writer.pid_namespace != own.pid_namespace) {
    return false;
  }
  if (const auto stat = read_process_stat(writer.pid)) {
    return stat->start_ticks != writer.start_ticks || stat->state == 'Z';
  }
  // Under hidepid another user's living process has no stat file either.
  return kill(writer.pid, 0) != 0 && errno == ESRCH;
}

}  // namespace rv
