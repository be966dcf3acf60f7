// Usage: made_training DIRECTORY SECONDS TICK_SECONDS HOSTS GPUS
// Writes a long training run on a made-up clock. Every figure is noisy and the stacks are many, so
// that a report gains nothing from repetition. Into that it plants:
//   - at 30% of the run, one tick with 60 GiB of memory, against the usual 20 to 24;
//   - from 50% to 52%, idle GPUs while the trainers are in save_checkpoint;
//   - from 70% to 75%, no readings of the GPUs;
//   - at 90%, an Xid error.

#include <filesystem>
#include <iostream>
#include <random>

#include "model/format.hpp"
#include "support/made_run.hpp"

namespace rv {
namespace {

using enum Metric;
using test::readings_of;

constexpr double kGiB = 1 << 30;

class Training {
 public:
  Training(const std::string& directory, int host, int gpus, Nanos interval)
      : run_(directory, std::int64_t{8} << 30, format("node{}", host + 1), interval),
        random_(host) {
    const SubjectId launcher = add(ProcessInfo{.pid = 99, .name = "torchrun", .is_root = true});
    for (int index = 0; index < gpus; ++index) {
      const int pid = 100 + index;
      Rank& rank = ranks_.emplace_back();
      rank.process = add(
          ProcessInfo{pid, launcher, "python", {"python", "train.py"}, false, host * gpus + index});
      rank.thread = add(ThreadInfo{rank.process, pid, "MainThread"});
      rank.gpu = add(GpuInfo{
          format("GPU-{}-{}", host, index), index, {}, "Made-up GPU", Ownership::Exclusive});
      rank.holder = add(GpuProcessInfo{rank.gpu, rank.process});
    }
    const StackId main = table_.push(kEmptyStack, table_.intern({"main", "/app/train.py"}), 90);
    saving_ = table_.push(main, table_.intern({"save_checkpoint", "/app/train.py"}), 70);
    stacks_.push_back(table_.push(main, table_.intern({"train_step", "/app/train.py"}), 40));
    while (stacks_.size() < 3000) {
      const auto number = random_() % 500;
      const Function layer{format("layer_{}", number),
                           format("/env/site-packages/net/part_{}.py", number % 40)};
      stacks_.push_back(
          table_.push(stacks_[random_() % stacks_.size()], table_.intern(layer), 1 + number));
    }
  }

  bool write(int ticks, Nanos span) {
    for (int tick = 0; tick < ticks; ++tick) {
      const int percent = tick * 100 / ticks;
      const double memory = tick == ticks * 3 / 10 ? 60 : between(20, 24);
      const Readings job = readings_of({{CpuCores, between(10, 14)},
                                        {CpuLimitCores, 16},
                                        {MemoryBytes, memory * kGiB},
                                        {MemoryLimitBytes, 64 * kGiB},
                                        {MappedFileBytes, between(2, 3) * kGiB},
                                        {ReadRate, between(0, 0.3) * kGiB},
                                        {WriteRate, between(0, 0.01) * kGiB}});
      run_.tick(job, span, [&] {
        const bool is_saving = percent >= 50 && percent < 52;
        for (const Rank& rank : ranks_)
          sample(rank, span, is_saving, percent >= 70 && percent < 75);
        take_stacks(span, is_saving);
      });
      if (tick == ticks * 9 / 10)
        run_.event({EventKind::GpuXid, run_.now(), ranks_[0].gpu, 31, "GPU0 reported Xid 31."});
    }
    return run_.finish();
  }

 private:
  struct Rank {
    SubjectId process, thread, gpu, holder;
  };

  SubjectId add(Subject::Info info) {
    const SubjectId id = ids_.next();
    run_.describe({.id = id, .began = run_.now(), .info = std::move(info)});
    return id;
  }

  double between(double low, double high) {
    return std::uniform_real_distribution(low, high)(random_);
  }

  void sample(const Rank& rank, Nanos span, bool is_idle, bool is_silent) {
    const double held = between(60, 70) * kGiB;
    const Readings gpu = readings_of({{GpuUtilizationPercent, is_idle ? 0 : between(85, 100)},
                                      {GpuMemoryUsedBytes, held + kGiB},
                                      {GpuMemoryTotalBytes, 80 * kGiB},
                                      {GpuPower, between(400, 700)},
                                      {GpuTemperature, between(60, 80)},
                                      {GpuSmClock, between(1.5e9, 2e9)}});
    const Readings holder = readings_of({{GpuJobMemoryBytes, held}});
    run_.sample({rank.gpu, run_.now(), span, is_silent ? Readings() : gpu});
    run_.sample({rank.holder, run_.now(), span, is_silent ? Readings() : holder});
  }

  void take_stacks(Nanos span, bool is_saving) {
    constexpr int kRounds = 20;
    std::vector<ThreadState> states(ranks_.size());
    for (int left = kRounds - 1; left >= 0; --left) {
      for (std::size_t i = 0; i < ranks_.size(); ++i) {
        // As in real jobs, a few stacks have most of the time.
        const double draw = between(0, 1);
        const StackId stack = stacks_[draw * draw * draw * stacks_.size()];
        states[i] = {ranks_[i].thread, is_saving ? saving_ : stack, RunState::Running};
      }
      run_.stacks({run_.now() - left * span / kRounds, span / kRounds, &table_, states});
    }
  }

  test::MadeRun run_;
  std::mt19937 random_;
  SubjectIds ids_;
  std::vector<Rank> ranks_;
  StackTable table_;
  std::vector<StackId> stacks_;
  StackId saving_ = kEmptyStack;
};

int write_run(const std::vector<std::string>& words) {
  namespace fs = std::filesystem;
  const fs::path directory = words.at(1);
  const int tick = std::stoi(words.at(3));
  for (int host = 0; host < std::stoi(words.at(4)); ++host) {
    // A recorder that finds files in its directory would begin a second attempt.
    const fs::path own = directory / "host";
    Training training(own, host, std::stoi(words.at(5)), tick * kSecond);
    if (!training.write(std::stoi(words.at(2)) / tick, tick * kSecond)) return 1;
    for (const auto& file : fs::directory_iterator(own))
      fs::rename(file.path(), directory / file.path().filename());
    fs::remove(own);
  }
  return 0;
}

}  // namespace
}  // namespace rv

int main(int count, char** arguments) {
  try {
    return rv::write_run({arguments, arguments + count});
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
