#include "made_node.hpp"

#include <fstream>
#include <random>

#include "model/format.hpp"
#include "store/chunk_writer.hpp"
#include "store/encoding/frames.hpp"
#include "store/encoding/messages.hpp"
#include "support/made_run.hpp"

namespace rv::test {
namespace {

using enum Metric;

constexpr double kGiB = 1 << 30;
constexpr int kWorkers = 4;
constexpr int kFirstHelper = 90'000;
constexpr int kRoundsInTick = 5;
constexpr int kTicksInStep = 5;

// The stacks of a PyTorch job.
class Code {
 public:
  explicit Code(std::mt19937& random) : random_(random) {
    const StackId main = own(own(kEmptyStack, "<module>", 120), "main", 110);
    const StackId collective = own(main, "train_step", 58);
    waiting = library(library(collective, "wrapper", "torch/distributed/c10d_logger.py"),
                      "all_reduce", "torch/distributed/distributed_c10d.py");
    late = own(own(main, "train_step", 47), "log_samples", 31);
    idle_helper = library(library(kEmptyStack, "_pin_memory_loop", "torch/pin_memory.py"),
                          "Queue.get", "multiprocessing/queues.py");
    const StackId loop = library(kEmptyStack, "_worker_loop", "torch/utils/data/_utils/worker.py");
    idle_worker = library(loop, "Queue.get", "multiprocessing/queues.py");
    grow(forward_, own(own(main, "train_step", 52), "Net.forward", 20), 300, "torch/nn/modules");
    grow(decoding_, own(loop, "decode_image", 14), 40, "torchvision/transforms");
  }

  StackId forward() { return draw(forward_); }
  StackId decoding() { return draw(decoding_); }

  StackTable table;
  StackId waiting, late, idle_helper, idle_worker;

 private:
  StackId own(StackId caller, const char* name, int line) {
    return table.push(caller, table.intern({name, "/app/train.py"}), line);
  }

  StackId library(StackId caller, std::string name, std::string_view file, int line = 100) {
    const std::string path = format("/env/lib/python3.12/site-packages/{}", file);
    return table.push(caller, table.intern({std::move(name), path}), line);
  }

  void grow(std::vector<StackId>& stacks, StackId root, std::size_t count, const char* package) {
    for (stacks = {root}; stacks.size() < count;) {
      const auto number = stacks.size() % 60;
      stacks.push_back(library(stacks[stacks.size() * 3 / 4], format("Layer{}.forward", number),
                               format("{}/part{}.py", package, number % 12), stacks.size()));
    }
  }

  // As in real jobs, a few stacks have most of the time.
  StackId draw(const std::vector<StackId>& stacks) {
    const double share = std::uniform_real_distribution(0.0, 1.0)(random_);
    return stacks[share * share * share * stacks.size()];
  }

  std::mt19937& random_;
  std::vector<StackId> forward_, decoding_;
};

class SceneWriter {
 public:
  explicit SceneWriter(const Scene& scene) : scene_(scene), random_(scene.seed) {
    out_.describe({kJobSubject, now_, {}, JobInfo{}});
    out_.describe({kHostSubject, now_, {}, HostInfo{}});
    cgroup_ = add(CgroupInfo{"/slurm/job_1"});
    const bool has_launcher = scene.ranks > 1;
    const SubjectId launcher =
        has_launcher
            ? add_changing(ProcessInfo{99, kNoSubject, "torchrun", {std::string(kRoom)}, true})
            : kNoSubject;
    for (int number = 0; number < scene.ranks; ++number) {
      Rank& rank = ranks_.emplace_back(Rank{.is_late = number == scene.late_rank});
      rank.trainer = add_process(number, 0, launcher, "python");
      for (int worker = 1; worker <= kWorkers; ++worker)
        rank.workers.push_back(add_process(number, worker, rank.trainer.id, "pt_data_worker"));
      rank.helper =
          add_changing(ThreadInfo{rank.trainer.id, kFirstHelper + 10 * number, std::string(kRoom)});
      rank.gpu = add_changing(
          GpuInfo{std::string(kRoom), number, {}, "Made-up GPU", Ownership::Exclusive});
      rank.holder = add(GpuProcessInfo{rank.gpu, rank.trainer.id});
      rank.stepper = add(StepperInfo{rank.trainer.id});
    }
  }

  void write(std::ofstream& file) {
    for (int tick = 0; tick <= scene_.seconds * 10; ++tick) {
      if (tick > 0) now_ += span_ = kMadeInterval;
      is_hung_ = tick > (scene_.seconds - scene_.hung_seconds) * 10;
      if (!is_hung_) steps_ = tick / kTicksInStep;
      if (tick > 0) take_stacks();
      for (Rank& rank : ranks_) sample(rank, tick);
      const bool is_last = tick == scene_.seconds * 10;
      if (is_last && !is_hung_) end_processes();
      sample_job();
      if (is_last && is_hung_) return void(file << out_.take_frames());
      if (is_last || (tick > 0 && tick % 600 == 0)) {
        out_.end_chunk();
        if (!is_last) out_.begin_chunk({now_, now_ + kMadeWallOffset});
      }
      if (is_last || tick % 8 == 0) file << out_.take_frames();
    }
    std::string ending;
    append_frame(ending, FrameType::Ending, encode(RunEnding{.time = now_, .exit = {.code = 0}}));
    file << ending;
  }

  std::vector<Subject> changing;

 private:
  struct Process {
    SubjectId id = kNoSubject;
    SubjectId thread = kNoSubject;
    double cpu_seconds = 0;
    double busy_seconds = 0;  // The part of that before any hang.
  };

  struct Rank {
    bool is_late = false;
    Process trainer;
    std::vector<Process> workers;
    SubjectId helper, gpu, holder, stepper;
  };

  SubjectId add(Subject::Info info) {
    const SubjectId id = ids_.next();
    out_.describe({id, now_, {}, std::move(info)});
    return id;
  }

  SubjectId add_changing(const Subject::Info& info) {
    return changing.emplace_back(Subject{add(info), now_, {}, info}).id;
  }

  Process add_process(int rank, int worker, SubjectId parent, const char* name) {
    const int pid = 1000 + 10 * rank + worker;
    const SubjectId id = add_changing(ProcessInfo{.pid = pid,
                                                  .parent = parent,
                                                  .name = name,
                                                  .command = {std::string(kRoom), "train.py"},
                                                  .is_root = parent == kNoSubject,
                                                  .rank = rank,
                                                  .rank_source = RankSource::Variable});
    return {id, add_changing(ThreadInfo{id, pid, std::string(kRoom)})};
  }

  void end_processes() {
    for (Subject subject : std::vector(changing)) {
      if (subject.scope() == Scope::Gpu) continue;
      if (auto* process = std::get_if<ProcessInfo>(&subject.info)) process->exit.code = 0;
      subject.ended = now_;
      out_.describe(changing.emplace_back(std::move(subject)));
    }
  }

  double between(double low, double high) {
    return std::uniform_real_distribution(low, high)(random_);
  }

  double sample(Process& process, double cores, double memory) {
    process.cpu_seconds += cores * to_seconds(span_);
    if (!is_hung_) process.busy_seconds = process.cpu_seconds;
    out_.sample({process.id, now_, 0,
                 readings_of({{CpuTime, process.cpu_seconds},
                              {CpuCores, cores},
                              {MemoryBytes, memory},
                              {MappedFileBytes, kGiB / 4},
                              {RssBytes, memory + kGiB / 4},
                              {PeakRssBytes, 7 * kGiB},
                              {CpuWaitTime, process.cpu_seconds / 100},
                              {Threads, 12},
                              {Descriptors, 80},
                              {MinorFaults, process.busy_seconds * 5000},
                              {ReadBytes, process.busy_seconds * 1e7}})});
    return cores;
  }

  void sample(Rank& rank, int tick) {
    cores_ += sample(rank.trainer, between(0.9, 1.1), 6 * kGiB + (tick / 10 % 4) * 4096e3);
    for (Process& worker : rank.workers) {
      if (!is_hung_)
        cores_ += sample(worker, between(0.3, 0.7), kGiB / 2 + (random_() % 8) * 4096e3);
    }
    // A GPU spins while its rank waits in a collective.
    const double use = rank.is_late ? between(50, 70) : between(90, 100);
    out_.sample({rank.gpu, now_, span_,
                 readings_of({{GpuUtilizationPercent, std::round(use)},
                              {GpuMemoryUsedBytes, 65 * kGiB},
                              {GpuMemoryTotalBytes, 80 * kGiB},
                              {GpuJobMemoryBytes, 64 * kGiB},
                              {GpuPower, std::round(6 * use)},
                              {GpuEnergy, 55.0 * tick},
                              {GpuTemperature, std::round(between(68, 72))},
                              {GpuSmClock, 1.98e9}})});
    out_.sample({rank.holder, now_, span_, readings_of({{GpuJobMemoryBytes, 64 * kGiB}})});
    if (tick % kTicksInStep != 0 || is_hung_) return;
    out_.sample({rank.stepper, now_, 0, readings_of({{Steps, steps_}})});
    if (tick == 0) return;
    out_.sample({rank.stepper, now_, kMicrosecond,
                 readings_of({{Steps, steps_}, {StepTime, between(0.49, 0.51)}})});
  }

  void sample_job() {
    const double memory = between(7.9, 8.1) * kGiB;
    const double node = scene_.ranks_on_node;
    cpu_seconds_ += cores_ * to_seconds(span_);
    if (!is_hung_) read_bytes_ = cpu_seconds_ * 1e7;
    out_.sample({cgroup_, now_, span_,
                 readings_of({{CgroupMemoryLimitBytes, 12 * kGiB * node},
                              {CgroupMemoryHeldBytes, memory * node},
                              {CgroupCpuCores, between(2.8, 3.2) * node}})});
    out_.sample({kHostSubject, now_, span_,
                 readings_of({{HostCpus, 4 * node},
                              {HostCpuPercent, between(73, 77)},
                              {HostMemoryTotalBytes, 16 * kGiB * node},
                              {HostMemoryUsedBytes, (memory + kGiB) * node},
                              {HostNetworkReceiveRate, between(1, 2) * kGiB},
                              {HostNetworkSendRate, between(1, 2) * kGiB}})});
    out_.sample({kJobSubject, now_, span_,
                 readings_of({{CpuTime, cpu_seconds_},
                              {CpuCores, std::exchange(cores_, 0)},
                              {CpuLimitCores, 4 * node},
                              {MemoryBytes, memory * scene_.ranks},
                              {MemoryLimitBytes, 12 * kGiB * node},
                              {Processes, (1 + kWorkers) * scene_.ranks},
                              {ReadBytes, read_bytes_},
                              {ReadRate, is_hung_ ? 0 : between(2e7, 4e7) * scene_.ranks},
                              {Steps, steps_}})});
  }

  // A late rank spends 30% of its time in log_samples, for which the others wait.
  StackId place_of(const Rank& rank, double share_of_step) {
    if (is_hung_) return rank.is_late ? code_.late : code_.waiting;
    if (share_of_step < (scene_.is_held_up ? 0.6 : 0.9)) return code_.forward();
    return rank.is_late && share_of_step < 0.9 ? code_.late : code_.waiting;
  }

  void take_stacks() {
    constexpr Nanos kSpan = kMadeInterval / kRoundsInTick;
    constexpr Nanos kStep = kTicksInStep * kMadeInterval;
    for (Nanos time = now_ - kMadeInterval + kSpan; time <= now_; time += kSpan) {
      // The run ends at three quarters of a step.
      const double share_of_step = static_cast<double>((time + kStep * 3 / 4) % kStep) / kStep;
      std::vector<ThreadState> states;
      for (const Rank& rank : ranks_) {
        const StackId place = place_of(rank, share_of_step + between(-0.02, 0.02));
        states.push_back({rank.trainer.thread, place, RunState::Running});
        states.push_back({rank.helper, code_.idle_helper, RunState::Sleeping});
        for (const Process& worker : rank.workers) {
          const bool works = !is_hung_ && random_() % 2 == 0;
          states.push_back({worker.thread, works ? code_.decoding() : code_.idle_worker,
                            works ? RunState::Running : RunState::Sleeping});
        }
      }
      out_.stacks({time, kSpan, &code_.table, states});
    }
  }

  Scene scene_;
  std::mt19937 random_;
  Code code_{random_};
  Nanos now_ = kMadeBegan;
  Nanos span_ = 0;
  ChunkWriter out_{{now_, now_ + kMadeWallOffset}};
  SubjectIds ids_;
  SubjectId cgroup_ = kNoSubject;
  std::vector<Rank> ranks_;
  double cores_ = 0;
  double cpu_seconds_ = 0;
  double read_bytes_ = 0;
  int steps_ = 0;
  bool is_hung_ = false;
};

}  // namespace

std::vector<Subject> write_scene(const Scene& scene, const std::string& path) {
  std::ofstream file(path, std::ios::binary);
  SceneWriter writer(scene);
  writer.write(file);
  return writer.changing;
}

Subject placed(Subject subject, int first_rank, int ranks_on_node) {
  const int first_here = first_rank % ranks_on_node;
  if (auto* process = std::get_if<ProcessInfo>(&subject.info)) {
    process->pid += 10 * first_here;
    if (process->rank) *process->rank += first_rank;
    process->command.front() = process->rank ? "python" : "torchrun";
  } else if (auto* thread = std::get_if<ThreadInfo>(&subject.info)) {
    thread->tid += 10 * first_here;
    thread->name = thread->tid < kFirstHelper ? "MainThread" : "pin_memory";
  } else if (auto* gpu = std::get_if<GpuInfo>(&subject.info)) {
    gpu->uuid = format("GPU-{}", first_rank + gpu->index);
    gpu->index += first_here;
  }
  return subject;
}

}  // namespace rv::test
