#include "outputs/trace_writer.hpp"

#include <algorithm>
#include <utility>

#include "model/format.hpp"
#include "outputs/json_text.hpp"

namespace rv {
namespace {

std::string named(std::string_view name, std::string_view arguments) {
  return format(R"(,"name":{},"args":{{{}}})", json::quoted(name), arguments);
}

}  // namespace

TraceWriter::TraceWriter(OutputFile& out) : out_(out) {
  out_.write(R"({"traceEvents":[)");
}

void TraceWriter::name_process(int pid, std::string_view name) {
  write('M', {pid, pid}, 0, named("process_name", R"("name":)" + json::quoted(name)));
}

void TraceWriter::name_thread(Track track, std::string_view name) {
  write('M', track, 0, named("thread_name", R"("name":)" + json::quoted(name)));
}

void TraceWriter::begin(Track track, Nanos time, std::string_view name,
                        std::string_view arguments) {
  write('B', track, time, named(name, arguments));
}

void TraceWriter::end(Track track, Nanos time) {
  write('E', track, time, "");
}

void TraceWriter::count(int pid, Nanos time, std::string_view group, std::string_view arguments) {
  write('C', {pid, pid}, time, named(group, arguments));
}

void TraceWriter::mark(int pid, Nanos time, std::string_view name) {
  write('i', {pid, pid}, time, named(name, "") + R"(,"s":"p")");
}

void TraceWriter::finish() {
  out_.write("\n]}\n");
}

void TraceWriter::write(char phase, Track track, Nanos time, std::string_view members) {
  out_.write(format(R"({}{{"ph":"{}","pid":{},"tid":{},"ts":{}{}}})",
                    std::exchange(is_first_, false) ? "\n" : ",\n", phase, track.pid, track.tid,
                    std::max<Nanos>(time, 0) / kMicrosecond, members));
}

}  // namespace rv
