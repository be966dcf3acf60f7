#include "recorder/sampling/run_header.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <ctime>

#include "model/format.hpp"
#include "model/secrets.hpp"
#include "model/text.hpp"
#include "model/version.hpp"
#include "os/clock.hpp"
#include "probes/linux/processes/proc_parsers.hpp"
#include "store/writer_identity.hpp"

namespace rv {
namespace {

constexpr std::array kJobIdVariables{"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID"};

// With the job ids, these are the only variables that are stored: any other might hold a secret.
constexpr std::array kStoredVariables{
    "CUDA_DEVICE_ORDER",   "CUDA_VISIBLE_DEVICES", "NVIDIA_VISIBLE_DEVICES", "MKL_NUM_THREADS",
    "OMP_NUM_THREADS",     "LOCAL_RANK",           "LOCAL_WORLD_SIZE",       "RANK",
    "WORLD_SIZE",          "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE",   "SLURM_CPUS_PER_TASK",
    "SLURM_JOB_GPUS",      "SLURM_MEM_PER_CPU",    "SLURM_MEM_PER_NODE",     "SLURM_NTASKS",
    "SLURM_PROCID",        "SLURM_RESTART_COUNT",  "SLURM_STEP_GPUS",        "SLURM_STEP_ID",
    "TORCHELASTIC_RUN_ID", "WANDB_RUN_ID",         "MLFLOW_RUN_ID"};

std::string allowed_cpus(const std::string& proc_folder) {
  constexpr std::string_view kKey = "\nCpus_allowed_list:";
  const std::string status = read_file(proc_folder + "/status").value_or("");
  const std::size_t place = status.find(kKey);
  if (place == std::string::npos) return "";
  std::string_view rest = std::string_view(status).substr(place + kKey.size());
  return std::string(take_word(rest));
}

RunHeader make_header(const std::vector<std::string>& command, const std::string& proc_folder,
                      const Variables& environment, Nanos began, Nanos interval) {
  RunHeader header{
      .writer = own_identity(),
      .product_version = kVersion,
      .command = hide_secrets(command),
      .working_directory = hide_secrets_in(read_link(proc_folder + "/cwd").value_or("")),
      .interval = interval,
      .began = began,
      .began_wall = wall_now() - (monotonic_now() - began),
      .launch = find_launch(environment, command),
      .cpus = allowed_cpus(proc_folder)};
  const auto store = [&](const char* name) {
    if (const auto found = environment.find(name); found != environment.end())
      header.environment[name] = hide_secrets_in(found->second);
  };
  std::ranges::for_each(kJobIdVariables, store);
  std::ranges::for_each(kStoredVariables, store);
  return header;
}

Variables environment_in(const std::string& proc_folder) {
  return parse_environment(read_file(proc_folder + "/environ").value_or(""));
}

Variables own_environment() {
  std::string entries;
  for (char** entry = environ; *entry != nullptr; ++entry) entries.append(*entry).push_back('\0');
  return parse_environment(entries);
}

// The part of a run's name that is safe in a folder's, after a dash. It may be empty.
std::string suffix_for(std::string_view run_name) {
  std::string suffix;
  const std::string safe = safe_file_name(run_name, ".");
  for (const std::string_view word : split(safe, '-')) {
    if (word.find_first_not_of('.') != std::string_view::npos) suffix.append("-").append(word);
  }
  return suffix;
}

// A folder that a job's tasks and restarts share. Runs with different labels never share one, as in
// a sweep within one Slurm job. The tasks of one launch may differ in their tags.
std::string shared_folder(std::string_view job, const Labels& labels, const Launch& launch) {
  const std::string suffix = suffix_for(labels.name);
  const std::string folder = safe_file_name(job) + suffix;
  std::string unsaid = suffix == "-" + labels.name ? "" : labels.name;
  for (const auto& [key, value] : launch.is_shared() ? Variables() : labels.tags)
    unsaid += format("\n{}={}", key, value);
  return unsaid.empty() ? folder
                        : format("{}-{:08x}", folder, std::hash<std::string>()(unsaid) >> 32);
}

// Such as 20260114-093000-baseline, or 20260114-093000-python-train.py for a run with no name.
std::string name_by_time(const RunHeader& header, std::string_view run_name) {
  const std::time_t seconds = header.began_wall / kSecond;
  std::tm local{};
  localtime_r(&seconds, &local);
  std::array<char, 32> time{};
  std::strftime(time.data(), time.size(), "%Y%m%d-%H%M%S", &local);

  std::string name = time.data();
  if (const std::string suffix = suffix_for(run_name); !suffix.empty()) return name + suffix;
  int words = 0;
  for (const std::string& argument : header.command) {
    const std::string_view word = base_name(argument);
    if (word.empty() || argument.starts_with('-') || safe_file_name(word, ".") != word) continue;
    name.append("-").append(word);
    if (++words == 2) break;
  }
  return safe_file_name(name, ".");
}

}  // namespace

RunHeader header_for_command(const std::vector<std::string>& command, Nanos began, Nanos interval) {
  return make_header(command, "/proc/self", own_environment(), began, interval);
}

RunHeader header_for_process(int pid, Nanos began, Nanos interval, bool has_own_variables) {
  const std::string folder = format("/proc/{}", pid);
  RunHeader header =
      make_header(parse_command_line(read_file(folder + "/cmdline").value_or("")), folder,
                  has_own_variables ? own_environment() : environment_in(folder), began, interval);
  header.attached = true;
  return header;
}

std::vector<RunLocation> run_locations(const RunHeader& header, const RecorderOptions& options) {
  const std::string name = name_by_time(header, options.labels.name);
  RunLocation wanted{runs_directory() + "/" + name, /*must_be_new=*/true};
  if (header.launch.is_shared())
    wanted = {runs_directory() + "/" +
              shared_folder(header.launch.run_name, options.labels, header.launch)};
  for (const char* variable : kJobIdVariables) {
    const auto id = header.environment.find(variable);
    if (id == header.environment.end() || id->second.empty()) continue;
    wanted = {runs_directory() + "/" + shared_folder(id->second, options.labels, header.launch)};
    break;
  }
  if (!options.output.empty()) wanted = {options.output};

  std::vector<RunLocation> locations{wanted};
  const char* moved = std::getenv("TMPDIR");
  const std::string_view temporary = moved != nullptr && *moved != '\0' ? moved : "/tmp";
  locations.push_back({format("{}/runvitals-{}", temporary, name), /*must_be_new=*/true});
  return locations;
}

}  // namespace rv
