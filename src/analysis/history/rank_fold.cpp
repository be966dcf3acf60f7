#include "analysis/history/rank_fold.hpp"

#include <span>

#include "analysis/history/series_fold.hpp"
#include "analysis/series/combine.hpp"

namespace rv {

RankSeries::RankSeries(const TimeGrid& finest, std::size_t ranks) {
  constexpr std::size_t kMostCells = 130'000;
  // A share of time needs a number of stack samples to mean anything.
  const Nanos narrowest = std::min(kSecond, (finest.end - finest.begin) / 40);
  grid = TimeGrid::covering(finest.begin, finest.end, std::max(finest.width, narrowest),
                            std::clamp<std::size_t>(kMostCells / (ranks + 1), 16, 720));
  for (auto& of_figure : rows) of_figure.assign(ranks, Resampler(grid));
}

RankFold::RankFold(const Recording& recording, const std::vector<RankSummary>& ranks,
                   RankSeries& series)
    : origin_(recording.origin) {
  for (std::size_t row = 0; row < ranks.size(); ++row) {
    const auto add = [&](RankSeries::Figure figure, Metric metric,
                         std::span<const SubjectRef> all) {
      if (all.empty() || all.front().recording != recording.index) return;
      Sum& sum = sums_.emplace_back(Sum{&series.rows.at(figure)[row]});
      for (const SubjectRef& one : all)
        sum.terms.push_back(&terms_.emplace(one.subject, Term{metric})->second);
    };
    const auto if_any = [](const std::optional<SubjectRef>& one) {
      return one ? std::span(&*one, 1) : std::span<const SubjectRef>();
    };
    const RankSubjects& rank = ranks[row].subjects;
    add(RankSeries::kCpu, Metric::CpuCores, rank.processes);
    add(RankSeries::kMemory, Metric::MemoryBytes, if_any(rank.trainer));
    add(RankSeries::kGpuUse, rank.gpu_use, if_any(rank.gpu_user));
    add(RankSeries::kGpuMemory, Metric::GpuJobMemoryBytes, if_any(rank.holder));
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

// A process is sampled only when it has changed, so each of the job's samples extends them all.
void RankFold::sample(const Sample& sample) {
  for (auto [term, end] = terms_.equal_range(sample.subject); term != end; ++term)
    term->second.latest = sample.readings.get(term->second.metric);
  if (sample.subject != kJobSubject || sample.span <= 0) return;
  add_latest(sample.time - measured_span(sample, interval_), sample.time);
}

void RankFold::add_latest(Nanos from, Nanos to) {
  for (const Sum& sum : sums_) {
    Combiner total(Combine::Sum);
    for (const Term* term : sum.terms) total.add(term->latest);
    if (const auto value = total.result())
      sum.series->add({{*value, to_seconds(to - from)}, from - origin_, to - origin_});
  }
}

}  // namespace rv
