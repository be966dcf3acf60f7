#include "probes/nvidia/gpu_survey.hpp"

#include <algorithm>

#include "model/format.hpp"
#include "model/text.hpp"
#include "os/clock.hpp"
#include "probes/nvidia/ownership/gpu_users.hpp"
#include "probes/nvidia/reader_link.hpp"

namespace rv {
namespace {

using enum Check::Verdict;

constexpr Nanos kPollPeriod = 20 * kMillisecond;
constexpr Nanos kDoctorTimeout = 15 * kSecond;

void add_problem(GpuSurvey& survey, std::string text) {
  if (text.empty() || std::ranges::count(survey.problems, text) != 0) return;
  survey.problems.push_back(std::move(text));
}

void ingest(GpuSurvey& survey, const gpu::Inventory& inventory) {
  survey.driver_version = inventory.driver_version;
  survey.devices = inventory.devices;
  survey.states.assign(inventory.devices.size(), {});
  add_problem(survey, explain_start(inventory));
  for (const auto& failure : inventory.failures) add_problem(survey, explain_failure(failure, ""));
}

void ingest(GpuSurvey& survey, const gpu::DeviceReport& report) {
  const auto device = std::ranges::find(survey.devices, report.slot, gpu::slot_of);
  if (device == survey.devices.end()) return;
  survey.states.at(device - survey.devices.begin()) = {report.readings, report.clients};
  for (gpu::Failure failure : report.failures) {
    if (failure.code == nvml::kGpuIsLost) failure.call = gpu::DriverCall::Everything;
    add_problem(survey, explain_failure(failure, device->name));
  }
}

Check check_devices(const GpuSurvey& survey) {
  const std::vector<GpuDevice>& devices = survey.devices;
  std::string text = format("Driver {}.", survey.driver_version);
  for (std::size_t i = 0; i < devices.size(); ++i) {
    const bool is_like_next = i + 1 < devices.size() && devices[i + 1].name == devices[i].name;
    text += ' ' + gpu::label_of(gpu::slot_of(devices[i]));
    text += is_like_next ? "," : format(": {}.", devices[i].name);
  }
  return {"NVIDIA GPUs", Works, text};
}

Check check_process_ids(const GpuSurvey& survey) {
  const std::string topic = "GPU use by process";
  gpu::PidMatcher pids("/proc");
  bool matched = false;
  bool unmatched = false;
  for (const GpuSurvey::State& state : survey.states) {
    if (!state.clients) {
      return {topic, Limited, "The driver does not list the processes on every GPU.",
              "Name the job's GPUs with --gpus."};
    }
    for (const GpuClient& client : *state.clients) {
      (pids.classify(client.pid) == gpu::PidMatcher::Kind::Unmatched ? unmatched : matched) = true;
    }
  }
  const std::string remedy = "Use driver 570 or later, or start the container with --pid=host.";
  if (unmatched && !matched) {
    return {topic, Limited,
            "The driver lists process ids that do not exist here, so a job's share is unknown.",
            remedy};
  }
  if (!pids.translates_loads(survey.driver_version)) {
    return {topic, Limited,
            "In a container, this driver may not give each process's memory and utilization.",
            remedy};
  }
  return {topic, Works, "The driver lists the processes on each GPU."};
}

}  // namespace

GpuSurvey survey_gpus(const std::vector<std::string>& reader_command, Nanos timeout) {
  const gpu::Plan plan{.interval = kPollPeriod, .last = true};
  gpu::ReaderLink link(reader_command, plan, std::min(timeout / 3, 2 * kSecond));
  const Nanos began = monotonic_now();
  GpuSurvey survey;
  for (;;) {
    gpu::ReaderOutput output = link.poll(monotonic_now());
    if (output.inventory) ingest(survey, *output.inventory);
    for (std::string& text : output.notices) add_problem(survey, std::move(text));
    if (!output.rounds.empty()) {
      for (const gpu::DeviceReport& report : output.rounds.back().reports) ingest(survey, report);
      break;
    }
    if (link.closed()) break;
    const Nanos left = timeout - (monotonic_now() - began);
    if (left <= 0) {
      add_problem(survey, format("The NVIDIA driver did not answer within {:g} s. Check that "
                                 "nvidia-smi works.",
                                 to_seconds(timeout)));
      break;
    }
    link.process().wait_for_input(std::min(left, kPollPeriod));
  }
  link.close();
  return survey;
}

std::vector<Check> check_gpus(const std::vector<std::string>& reader_command) {
  const GpuSurvey survey = survey_gpus(reader_command, kDoctorTimeout);
  if (survey.devices.empty() && survey.problems.empty()) {
    return {{"NVIDIA GPUs", Absent, "No NVIDIA driver or GPU was found.",
             "If this is a container on a machine with GPUs, start it with --gpus all."}};
  }
  if (survey.devices.empty()) return {{"NVIDIA GPUs", Unavailable, join(survey.problems, " ")}};

  std::vector<Check> checks{check_devices(survey), check_process_ids(survey)};
  if (std::ranges::any_of(survey.devices,
                          [](const auto& each) { return each.slice.has_value(); })) {
    checks.push_back({"MIG slices", Limited, "A slice has no utilization, power or energy."});
  }
  if (!survey.problems.empty()) {
    checks.push_back({"GPU readings", Limited, join(survey.problems, " ")});
  }
  return checks;
}

}  // namespace rv
