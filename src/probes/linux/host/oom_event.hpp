#pragma once

#include <cstdint>
#include <string_view>

#include "model/format.hpp"
#include "model/records.hpp"

namespace rv {

// `where` ends the event's sentence, as in "on this host".
inline Event oom_kill_event(Nanos now, SubjectId subject, double kills, std::string_view where) {
  const auto count = static_cast<std::int64_t>(kills);
  return {.kind = EventKind::OomKill,
          .time = now,
          .subject = subject,
          .value = count,
          .text = format("The kernel ran out of memory and killed {} {} {}.", count,
                         count == 1 ? "process" : "processes", where)};
}

}  // namespace rv
