#pragma once

#include <algorithm>
#include <string>
#include <utility>

#include "model/format.hpp"
#include "model/time.hpp"
#include "outputs/files/output_file.hpp"
#include "outputs/json/values.hpp"

namespace rv {

// Streams events in Chrome's JSON trace format.
class TraceWriter {
 public:
  // The slices of one track nest. Each argument of a Counters event is a counter of its own.
  enum Phase : char { Metadata = 'M', Begin = 'B', End = 'E', Counters = 'C', Instant = 'i' };

  struct Track {
    int pid = 0;
    int tid = pid;
  };

  explicit TraceWriter(OutputFile& out) : out_(out) { out_.write(R"({"traceEvents":[)"); }

  // `arguments` are the members of a JSON object.
  void write(Phase phase, Track track, Nanos time, std::string_view name = "",
             std::string_view arguments = "") {
    out_.write(format(R"({}{{"ph":"{}","pid":{},"tid":{},"ts":{})",
                      std::exchange(is_first_, false) ? "\n" : ",\n", static_cast<char>(phase),
                      track.pid, track.tid, std::max<Nanos>(time, 0) / kMicrosecond));
    if (phase != End)
      out_.write(format(R"(,"name":{},"args":{{{}}})", json::one_line(name), arguments));
    out_.write(phase == Instant ? R"(,"s":"p"})" : "}");
  }

  void name_process(int pid, std::string_view name) {
    write(Metadata, {pid}, 0, "process_name", R"("name":)" + json::one_line(name));
  }

  void name_thread(Track track, std::string_view name) {
    write(Metadata, track, 0, "thread_name", R"("name":)" + json::one_line(name));
  }

  void finish() { out_.write("\n]}\n"); }

 private:
  OutputFile& out_;
  bool is_first_ = true;
};

}  // namespace rv
