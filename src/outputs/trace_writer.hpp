#pragma once

#include <string>
#include <string_view>

#include "model/time.hpp"
#include "outputs/output_file.hpp"

namespace rv {

// Streams events in Chrome's JSON trace format. `arguments` are the members of a JSON object.
class TraceWriter {
 public:
  struct Track {
    int pid = 0;
    int tid = 0;
  };

  explicit TraceWriter(OutputFile& out);

  void name_process(int pid, std::string_view name);
  void name_thread(Track track, std::string_view name);
  // The slices of one track nest.
  void begin(Track track, Nanos time, std::string_view name, std::string_view arguments);
  void end(Track track, Nanos time);
  // Each argument is a counter of its own.
  void count(int pid, Nanos time, std::string_view group, std::string_view arguments);
  void mark(int pid, Nanos time, std::string_view name);
  void finish();

 private:
  void write(char phase, Track track, Nanos time, std::string_view members);

  OutputFile& out_;
  bool is_first_ = true;
};

}  // namespace rv
