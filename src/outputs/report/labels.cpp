#include "outputs/report/labels.hpp"

#include "model/format.hpp"
#include "model/printable.hpp"
#include "outputs/stack_labels.hpp"

namespace rv::report {

std::string shown(std::string_view text, std::size_t width) {
  return shorten(printable(text), width);
}

std::string process_label(const Summary& summary, std::size_t recording, int pid) {
  for (const ProcessSummary& process : summary.processes) {
    if (process.info.pid != pid || process.recording != recording) continue;
    return rv::process_label(
        {process.host, pid, process.info.name, process.role, process.info.rank},
        /*with_host=*/false);
  }
  return format("pid {}", pid);
}

std::string gpu_label(const Summary& summary, const GpuSummary& gpu) {
  return (summary.hosts.size() > 1 ? gpu.host + " " : "") + label_of(gpu.info);
}

}  // namespace rv::report
