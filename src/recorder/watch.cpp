#include "recorder/watch.hpp"

#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

#include "channel/sockets.hpp"
#include "model/error.hpp"
#include "model/format.hpp"
#include "model/text.hpp"
#include "os/clock.hpp"
#include "os/signal_set.hpp"
#include "os/wait.hpp"
#include "os/warn.hpp"
#include "probes/linux/processes/proc_parsers.hpp"
#include "recorder/sampling/recorder.hpp"
#include "recorder/sampling/run_header.hpp"
#include "recorder/supervision/recorder_and_follower.hpp"

namespace rv {
namespace {

using channel::kOwnerSocket;
using channel::kRequestSocket;

constexpr Nanos kDriverTimeout = 5 * kSecond;

bool is_owner(int pid) {
  const auto owner = channel::peer_of(kOwnerSocket);
  return owner && owner->pid == pid;
}

// /proc shows only the variables that a process started with. The watcher inherited its owner's
// current ones, so it uses those when the owner is the root.
RunHeader header_for(int root, Nanos interval) {
  return header_for_process(root, monotonic_now(), interval, is_owner(root));
}

void pause_for(Nanos time) {
  poll_until({}, monotonic_now() + time);
}

// Starting the driver can take seconds, which must not count as part of the watched block.
Target prepare(int root, const RecorderOptions& options,
               std::function<std::vector<int>()> helpers) {
  Target target{.root = root, .helpers = std::move(helpers), .is_own_watch = is_owner(root)};
  target.gpus = std::make_shared<GpuProbeWithIds>(header_for(root, 0), options);
  const Nanos deadline = monotonic_now() + kDriverTimeout;
  GpuProbe& gpus = target.gpus->probe;
  gpus.ask_for_fresh_round();
  while (!gpus.has_fresh_round(monotonic_now()) && monotonic_now() < deadline) {
    pause_for(kMillisecond);
  }
  return target;
}

// The owner closed its socket without a stop request, so it has died or called exec.
RunEnding ending_without_request(Sampler& sampler) {
  const Nanos deadline = monotonic_now() + 300 * kMillisecond;
  ProcessTree& tree = sampler.tree();
  const auto root_lives = [&] {
    return std::ranges::any_of(tree.processes(), [](const auto& process) {
      return process->info().is_root && !process->has_ended();
    });
  };
  while (root_lives() && wait_readable(tree.exits(), deadline)) tree.note_exits(monotonic_now());
  return {.reason = root_lives() ? RunEnding::Reason::Detached : RunEnding::Reason::JobEnded};
}

int record(int root, const RecorderOptions& options, SharedJobState& job_state,
           RecorderAndFollower& children, Fd& listener) {
  const Fd follower = children.set_up_in_recorder({kOwnerSocket, kRequestSocket, listener.get()});
  Target target = prepare(root, options, [&] { return job_state.helpers(); });
  target.listener = listener.release();
  target.requests = kRequestSocket;
  if (!channel::await_packet(kOwnerSocket, kForever)) return 0;

  Recorder recorder(target, header_for(root, options.interval), options, follower);
  const auto end = [](Sampler& sampler) {
    return channel::await_packet(kOwnerSocket, 0) ? RunEnding{.reason = RunEnding::Reason::Detached}
                                                  : ending_without_request(sampler);
  };
  return recorder.run({kOwnerSocket, end}) ? 0 : 1;
}

// PyTorch's names for devices that are not NVIDIA's, and the usual ways to say "no GPU".
bool names_no_gpu(std::string_view name) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"none", "-1", "cpu", "meta", "mps", "xpu", "xla", "hpu", "npu", "mtia"});
  return std::ranges::count(kNames, name.substr(0, name.find(':'))) != 0;
}

// Whether the name could be a GPU's on another machine.
bool could_name_gpu(std::string_view name) {
  if (const auto index = cuda_index_in(name)) return *index < channel::kMostGpus;
  return name.starts_with("gpu-") || name.starts_with("mig-") || std::ranges::count(name, '-') == 4;
}

[[noreturn]] void refuse_gpu(std::string_view name, const GpuSurvey& survey,
                             const CudaNumbering& numbering) {
  std::vector<std::string> known;
  for (const std::size_t position : numbering.devices) {
    const GpuDevice& device = survey.devices[position];
    known.push_back(format("cuda:{} ({}, {})", known.size(), device.name, device.uuid));
  }
  throw UsageError(format("there is no GPU '{}'; {}", name,
                          known.empty() ? "the job can see none, so give 'cpu' or leave it out"
                                        : "the job's are " + join(known, ", ")));
}

}  // namespace

GpuSelection resolve_job_gpus(const std::string& names, int root) {
  std::string spaced = to_lower(names);
  std::ranges::replace(spaced, ',', ' ');
  std::vector<std::string_view> wanted;
  std::string_view rest = spaced;
  for (auto name = take_word(rest); !name.empty(); name = take_word(rest)) {
    if (name == "auto") return {};
    if (!names_no_gpu(name)) wanted.push_back(name);
  }
  if (wanted.empty()) return {.mode = GpuSelection::Mode::None};

  const GpuSurvey survey = survey_gpus({"/proc/self/exe", "gpu-reader"}, 2 * kDriverTimeout);
  // A broken driver is not the caller's mistake, and the recorder will report it.
  if (survey.devices.empty() && !survey.problems.empty()) return {};
  const Variables environment = header_for(root, 0).environment;
  const CudaNumbering numbering = cuda_numbering(survey.devices, environment);
  GpuSelection selection{.mode = GpuSelection::Mode::Named};
  for (const std::string_view name : wanted) {
    // A script that was written for GPUs must also run where it has none.
    const std::size_t known =
        cuda_index_in(name) ? numbering.devices.size() : survey.devices.size();
    if (known == 0 && could_name_gpu(name)) continue;
    const auto found =
        name == "all" ? numbering.devices : find_job_gpus(survey.devices, name, environment);
    if (found.empty() && name != "all") refuse_gpu(name, survey, numbering);
    if (!numbering.provable && cuda_index_in(name)) {
      warn(
          "CUDA may number these GPUs differently from nvidia-smi, so the one that is recorded is "
          "a guess. Name it by UUID, or set CUDA_DEVICE_ORDER=PCI_BUS_ID.");
    }
    for (const std::size_t position : found)
      selection.names.push_back(survey.devices[position].uuid);
  }
  if (selection.names.empty()) selection.mode = GpuSelection::Mode::None;
  return selection;
}

void watch(int root, const RecorderOptions& options, const FollowerMain& follow,
           const std::function<void()>& when_ready) {
  SharedJobState& job_state = SharedJobState::create();
  RecorderAndFollower children(job_state);
  Fd listener = channel::listen_for_process(root);
  if (!listener) {
    warn(format("steps and phases are not recorded, because process {} already has {} recorders.",
                root, channel::kSlots - 1));
  }
  children.start_recorder([&] { return record(root, options, job_state, children, listener); });
  listener.close();
  close(kRequestSocket);
  children.start_follower(follow);
  when_ready();

  const auto reap_children = [&] {
    int status = 0;
    for (int child = 0; (child = waitpid(-1, &status, WNOHANG)) > 0;)
      children.note_exit(child, status);
  };
  const sigset_t child = only_signal(SIGCHLD);
  const Fd sigchld(signalfd(-1, &child, SFD_CLOEXEC));
  std::array<pollfd, 2> events{{{kOwnerSocket, POLLRDHUP}, {sigchld.get(), POLLIN}}};
  for (reap_children(); children.recorder() != 0 && events[0].revents == 0; reap_children()) {
    poll_until(events, kForever);
    await_sigchld(0);
  }
  children.shut_down(reap_children);
}

std::string take_snapshot(int root, RecorderOptions options,
                          const std::function<void()>& when_ready) {
  // Rates are measured over this time.
  constexpr Nanos kSpan = 100 * kMillisecond;
  options.stack_rate = 0;
  // The owner connects here to share its allocators' figures.
  Fd listener = channel::listen_for_process(root);
  when_ready();
  const Target target = prepare(root, options, [] { return std::vector<int>(); });
  const RunHeader header = header_for(root, options.interval);
  RecordSink discard;
  Sampler sampler(target, header, options, discard);
  LibraryServer server(listener.release(), root, -1, sampler.marks());
  sampler.sample(monotonic_now(), Sampler::Depth::Everything);
  pause_for(kSpan);
  server.handle_events(monotonic_now());
  sampler.sample(monotonic_now(), Sampler::Depth::Closing);
  return sampler.marks().latest().as_flat_json(header.began);
}

}  // namespace rv
