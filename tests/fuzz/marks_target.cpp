// The shared memory in which a job keeps its marks, from the recorder's side.

#include <fuzzer/FuzzedDataProvider.h>

#include "model/rollup.hpp"
#include "recorder/marks/marks_probe.hpp"
#include "targets.hpp"

namespace rv::fuzz {
namespace {

template <class Part>
void scribble_on(Part& part, FuzzedDataProvider& input) {
  const auto offset = input.ConsumeIntegralInRange<std::size_t>(0, sizeof part - 1);
  const std::size_t size = input.ConsumeIntegralInRange<std::size_t>(1, 64);
  input.ConsumeData(reinterpret_cast<char*>(&part) + offset, std::min(size, sizeof part - offset));
}

// Few words of the board matter, so each change picks one of its parts first.
void scribble_on_a_part(channel::Board& board, FuzzedDataProvider& input) {
  const auto slot = input.ConsumeIntegralInRange(0, 3);
  switch (input.ConsumeIntegralInRange(0, 7)) {
    case 0: return scribble_on(board.steps, input);
    case 1: return scribble_on(board.phases[slot].clock, input);
    case 2: return scribble_on(board.phases[slot], input);
    case 3: return scribble_on(board.gpus[slot].figures, input);
    case 4: return board.gpus[slot].name.set(input.ConsumeRandomLengthString());
    case 5: return scribble_on(board.threads[slot], input);
    case 6: return scribble_on(board.step_times[slot], input);
    default: return scribble_on(board, input);
  }
}

void fill_as_a_job_would(channel::Board& board) {
  board.steps = 2;
  board.step_times[1] = channel::StepTime::pack(1, kMillisecond);
  board.phases_used = board.threads_used = board.gpus_used = 4;
  board.phases[0].name.set("forward");
  board.phases[0].begun = 1;
  board.threads[0].tid = 1;
  board.threads[0].open[0] = 1;
  board.gpus[0].name.set("cuda:0");
}

}  // namespace

bool marks(std::string_view bytes) {
  FuzzedDataProvider input(reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size());
  const Fd memory = channel::create_memory("fuzz", sizeof(channel::Board));
  const auto board = channel::map_as<channel::Board>(memory.get());
  fill_as_a_job_would(*board);
  channel::Totals start;
  if (input.ConsumeBool()) scribble_on(start.phases[0], input);

  Rollup rollup;
  SubjectIds ids;
  MarksProbe probe(ids, rollup);
  const std::array<GpuDevice, 2> devices{
      {{0, "GPU-aa", "A", "GPU-aa"}, {1, "GPU-bb", "B", "GPU-bb"}}};
  const SubjectId gpu = ids.next();
  const std::array threads{ThreadState{.thread = ids.next()}};
  const StackTable table;
  probe.describe({.id = kJobSubject, .info = JobInfo{}});
  probe.describe({.id = gpu, .info = GpuInfo{.uuid = "GPU-aa", .belongs_to_job = true}});
  probe.describe({.id = threads[0].thread, .info = ThreadInfo{.tid = 1}});
  const std::uint64_t sender =
      probe.add_sender(1, {channel::map_as<const channel::Board>(memory.get()), start});

  for (Nanos now = kSecond; input.remaining_bytes() > 0 && now < 30 * kSecond; now += kSecond) {
    for (int changes = input.ConsumeIntegralInRange(0, 7); changes > 0; --changes)
      scribble_on_a_part(*board, input);
    if (input.remaining_bytes() == 0) probe.note_gone(sender, now);
    probe.read(now, /*everything=*/false, {}, devices);
    probe.stacks({now, kSecond, &table, threads});
    probe.sample({gpu, now, kSecond});
    probe.sample({kJobSubject, now, kSecond});
    probe.latest().as_flat_json(0);
  }
  const auto steps = rollup.find(kJobSubject)->last(Metric::Steps);
  require(steps.value_or(0) >= 0, "steps are not negative");
  return steps.has_value();
}

}  // namespace rv::fuzz
