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

// Few words of the shared memory matter, so each change picks one of its parts first.
void scribble_on_a_part(channel::SharedMarks& shared_marks, FuzzedDataProvider& input) {
  const auto slot = input.ConsumeIntegralInRange(0, 3);
  switch (input.ConsumeIntegralInRange(0, 7)) {
    case 0: return scribble_on(shared_marks.steps, input);
    case 1: return scribble_on(shared_marks.phases[slot].clock, input);
    case 2: return scribble_on(shared_marks.phases[slot], input);
    case 3: return scribble_on(shared_marks.gpus[slot].figures, input);
    case 4: return shared_marks.gpus[slot].name.set(input.ConsumeRandomLengthString());
    case 5: return scribble_on(shared_marks.threads[slot], input);
    case 6: return scribble_on(shared_marks.step_times[slot], input);
    default: return scribble_on(shared_marks, input);
  }
}

void fill_as_a_job_would(channel::SharedMarks& shared_marks) {
  shared_marks.steps = 2;
  shared_marks.step_times[1] = channel::StepTime::pack(1, kMillisecond);
  shared_marks.phases_used = shared_marks.threads_used = shared_marks.gpus_used = 4;
  shared_marks.phases[0].name.set("forward");
  shared_marks.phases[0].begun = 1;
  shared_marks.threads[0].tid = 1;
  shared_marks.threads[0].open[0] = 1;
  shared_marks.gpus[0].name.set("cuda:0");
}

}  // namespace

bool marks(std::string_view bytes) {
  FuzzedDataProvider input(reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size());
  const Fd memory = channel::create_memory("fuzz", sizeof(channel::SharedMarks));
  const auto shared_marks = channel::map_as<channel::SharedMarks>(memory.get());
  fill_as_a_job_would(*shared_marks);
  channel::MarkTotals start;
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
      probe.add_sender(1, {channel::map_as<const channel::SharedMarks>(memory.get()), start});

  for (Nanos now = kSecond; input.remaining_bytes() > 0 && now < 30 * kSecond; now += kSecond) {
    for (int changes = input.ConsumeIntegralInRange(0, 7); changes > 0; --changes)
      scribble_on_a_part(*shared_marks, input);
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
