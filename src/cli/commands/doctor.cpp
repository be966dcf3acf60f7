#include <unistd.h>

#include <cerrno>

#include "cli/commands/commands.hpp"
#include "model/format.hpp"
#include "outputs/files/output_file.hpp"
#include "outputs/text/pages.hpp"
#include "probes/linux/cgroup/check_limits.hpp"
#include "probes/linux/memory/memory_estimator.hpp"
#include "probes/linux/processes/check_processes.hpp"
#include "probes/nvidia/gpu_survey.hpp"
#include "probes/python/stack_probe.hpp"
#include "store/run_directory.hpp"

namespace rv {
namespace {

Check check_runs_directory() {
  // This must create nothing, so it tests the nearest folder that exists.
  std::string folder = runs_directory();
  while (access(folder.c_str(), F_OK) != 0 && errno == ENOENT && folder != ".") {
    const std::size_t slash = folder.rfind('/');
    folder = slash == std::string::npos ? "." : folder.substr(0, std::max<std::size_t>(slash, 1));
  }
  if (access((folder + "/").c_str(), W_OK | X_OK) == 0) {
    return {"Recordings", Check::Verdict::Works, format("Runs go to {}.", runs_directory())};
  }
  return {"Recordings", Check::Verdict::Limited,
          format("{} cannot be written ({}), so runs go to the temporary folder.", runs_directory(),
                 error_text(errno)),
          "Set RUNVITALS_DIR, or give -o."};
}

}  // namespace

int doctor_command(Arguments& arguments) {
  arguments.examples(
      "runvitals doctor                   # run it where the job will run, such as in its "
      "container");
  arguments.parse();
  std::vector<Check> checks{check_runs_directory()};
  for (const auto& more : {check_processes(), check_memory(), check_limits(""), check_stacks(),
                           check_gpus({"/proc/self/exe", "gpu-reader"})}) {
    checks.insert(checks.end(), more.begin(), more.end());
  }
  print(checks_as_text(checks));
  return 0;
}

}  // namespace rv
