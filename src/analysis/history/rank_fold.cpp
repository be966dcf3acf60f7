#include "analysis/history/rank_fold.hpp"

#include <span>

namespace rv {

RankFold::RankFold(const Recording& recording, const std::vector<RankSubjects>& ranks,
                   RankHistory& history)
    : origin_(recording.origin), history_(history) {
  for (std::size_t row = 0; row < ranks.size(); ++row) {
    const auto add = [&](RankHistory::Figure figure, Metric metric, std::span<const Sighting> all) {
      if (all.empty() || all.front().recording != recording.index) return;
      Sum& sum = sums_.emplace_back(Sum{figure, row});
      for (const Sighting& one : all)
        sum.terms.push_back(&terms_.emplace(one.subject, Term{metric})->second);
    };
    const auto if_any = [](const std::optional<Sighting>& one) {
      return one ? std::span(&*one, 1) : std::span<const Sighting>();
    };
    const RankSubjects& rank = ranks[row];
    add(RankHistory::kCpu, Metric::CpuCores, rank.processes);
    add(RankHistory::kMemory, Metric::MemoryBytes, if_any(rank.trainer));
    add(RankHistory::kGpuUse, rank.gpu_use, if_any(rank.gpu_user));
    add(RankHistory::kGpuMemory, Metric::GpuJobMemoryBytes, if_any(rank.holder));
  }
}

void RankFold::rollup(const Rollup& rollup) {
  const double seconds = to_seconds(rollup.last_time - chunk_start_);
  if (seconds <= 0) return;
  for (auto& [id, term] : terms_) {
    const SubjectRollup* subject = rollup.find(id);
    term.latest = subject == nullptr ? std::nullopt : subject->mean(term.metric);
    if (subject == nullptr || term.metric != Metric::CpuCores) continue;
    if (const auto time = subject->growth(Metric::CpuTime)) term.latest = *time / seconds;
  }
  add_latest(chunk_start_, rollup.last_time);
  for (auto& [id, term] : terms_) term.latest.reset();
}

void RankFold::describe(const Subject& subject) {
  if (subject.ended) sample({subject.id});
}

// A process is sampled only when it has changed, so the job's samples beat the time.
void RankFold::sample(const Sample& sample) {
  for (auto [term, end] = terms_.equal_range(sample.subject); term != end; ++term)
    term->second.latest = sample.readings.get(term->second.metric);
  if (sample.subject != kJobSubject || sample.span <= 0) return;
  // After the recorder was stopped, one reading says nothing of all the time before it.
  add_latest(sample.time - std::min(sample.span, std::max(3 * interval_, 5 * kSecond)),
             sample.time);
}

void RankFold::add_latest(Nanos from, Nanos to) {
  for (const Sum& sum : sums_) {
    std::optional<double> value;
    for (const Term* term : sum.terms) {
      if (term->latest) value = value.value_or(0) + *term->latest;
    }
    if (value) history_.add(sum.figure, sum.row, from - origin_, to - origin_, *value, to - from);
  }
}

}  // namespace rv
