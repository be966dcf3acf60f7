#include "outputs/top/gauges.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/binding_cgroup.hpp"
#include "model/format.hpp"
#include "model/printable.hpp"
#include "model/quantities.hpp"

namespace rv::top {
namespace {

using enum Metric;

struct Gauge {
  std::string label;
  std::string text;
  std::optional<double> share;  // Of its limit.
  Style style = Style::Calm;
  const Trail* trail = nullptr;
  double full = 0;  // The top of the sparkline; 0 for the highest value.
};

Style style_of_memory(std::optional<double> share) {
  if (share >= 0.95) return Style::Critical;
  return share >= 0.85 ? Style::Warning : Style::Calm;
}

std::string show_rate(double steps_per_second) {
  if (steps_per_second <= 0) return "0/s";
  if (steps_per_second < 1) return format("{} each", show_seconds(1 / steps_per_second));
  return format("{:.{}f}/s", steps_per_second, steps_per_second < 100 ? 1 : 0);
}

class Gauges {
 public:
  Gauges(const LiveHost& host, const Summary& summary) : host_(host), summary_(summary) {
    add_steps();
    add_cpu();
    add_memory();
    add_gpus();
    add_rate("Read", ReadRate);
    add_rate("Written", WriteRate);
    if (const auto busy = value(kHostSubject, HostCpuPercent)) {
      all.push_back({"Host CPU", format("{}{:.0f}% busy", word("mean "), *busy), *busy / 100,
                     Style::Calm, trail(kHostSubject, HostCpuPercent), 100});
    }
  }

  std::vector<Gauge> all;

 private:
  const Rollup& total() const { return host_.fold().total(); }
  const char* word(const char* once_over) const { return host_.is_over() ? once_over : ""; }
  const Trail* trail(SubjectId id, Metric metric) const {
    return host_.present().trail(id, metric);
  }

  // The latest reading; once the run is over, the peak of a size and the mean of the rest.
  std::optional<double> value(SubjectId id, Metric metric) const {
    if (!host_.is_over()) return host_.present().latest(id, metric);
    Figures figures;
    if (const SubjectRollup* subject = total().find(id)) figures.take(*subject, metric);
    return figures.stat(metric,
                        find_metric(metric)->unit == Unit::Bytes ? &Stats::max : &Stats::mean);
  }

  std::optional<double> limit(SubjectId id, Metric metric) const {
    const SubjectRollup* subject = total().find(id);
    const auto last = subject == nullptr ? std::nullopt : subject->last(metric);
    return last > 0 ? last : std::nullopt;
  }

  SubjectId cgroup_for(Metric metric) const {
    const SubjectRollup* cgroup = binding_cgroup(total(), metric);
    return cgroup == nullptr ? kNoSubject : cgroup->subject.id;
  }

  Gauge size(std::string label, SubjectId id, Metric metric, std::optional<double> whole,
             std::string_view kind_of_whole = "") const {
    Gauge gauge{std::move(label), "not measured"};
    gauge.trail = trail(id, metric);
    const auto used = value(id, metric);
    if (used) gauge.text = word("peak ") + show_bytes(*used);
    if (!used || !whole) return gauge;
    gauge.text += format(" of {}{}", show_bytes(*whole), kind_of_whole);
    gauge.share = *used / *whole;
    gauge.style = style_of_memory(gauge.share);
    return gauge;
  }

  void add_steps() {
    const Trail* rates = trail(kJobSubject, Steps);
    const SubjectRollup* job = total().find(kJobSubject);
    if (rates == nullptr || job == nullptr) return;
    const double usual = summary_.steps.seconds ? summary_.steps.seconds->mean : 0;
    Window stretch = host_.covered();
    if (!host_.is_over())
      stretch.begin = stretch.end - std::llround(std::max(5.0, 5 * usual) * kSecond);
    const double rate = rates->slots(stretch, 1).front().value_or(0);
    Gauge gauge{"Steps", format("{}{}, {:.0f} in all", word("mean "), show_rate(rate),
                                job->growth(Steps).value_or(0))};
    const double idle = to_seconds(stretch.end - host_.present().last_step().value_or(stretch.end));
    if (!host_.is_over() && idle > std::max(5.0, 5 * usual))
      gauge.text = format("none for {}, {:.0f} in all", show_seconds(idle), *job->growth(Steps));
    gauge.trail = rates;
    all.push_back(std::move(gauge));
  }

  void add_cpu() {
    Gauge gauge{"CPU", "not measured"};
    const auto cores = value(kJobSubject, CpuCores);
    const auto most = limit(kJobSubject, CpuLimitCores);
    if (cores) {
      gauge.text = format("{}{}{} {}", word("mean "), show_quantity(*cores, Unit::Cores),
                          most ? format(" of {:g}", *most) : "", most == 1 ? "core" : "cores");
    }
    if (cores && most) gauge.share = *cores / *most;
    gauge.trail = trail(kJobSubject, CpuCores);
    all.push_back(std::move(gauge));

    const SubjectId cgroup = cgroup_for(CpuThrottledPercent);
    const auto throttled = value(cgroup, CpuThrottledPercent);
    if (!throttled || !(total().find(cgroup)->max(CpuThrottledPercent) > 0)) return;
    all.push_back({"Throttled", format("{}{:.0f}% of periods", word("mean "), *throttled),
                   *throttled / 100, Style::Warning, trail(cgroup, CpuThrottledPercent), 100});
  }

  void add_memory() {
    const auto most = limit(kJobSubject, MemoryLimitBytes);
    all.push_back(size("Memory", kJobSubject, MemoryBytes,
                       most ? most : limit(kHostSubject, HostMemoryTotalBytes),
                       most ? " limit" : " RAM"));
    // Other processes and tmpfs files count against the limit too.
    const SubjectId cgroup = cgroup_for(CgroupMemoryHeldBytes);
    const Gauge held = size("Cgroup", cgroup, CgroupMemoryHeldBytes,
                            limit(cgroup, CgroupMemoryLimitBytes), " limit");
    if (most && held.share) all.push_back(held);
    const Gauge shm =
        size("/dev/shm", kHostSubject, DevShmUsedBytes, limit(kHostSubject, DevShmTotalBytes));
    if (shm.share >= 0.1) all.push_back(shm);
  }

  void add_gpus() {
    constexpr std::size_t kMostInFull = 2;
    const auto gpus = summarize_gpus(host_.recording(), total());
    for (const GpuSummary& gpu : gpus) {
      const SubjectId id = gpu.subject;
      const Gauge memory = size("  memory", id, GpuMemoryUsedBytes, limit(id, GpuMemoryTotalBytes));
      Gauge use{label_of(gpu.info), "use not measured"};
      if (const auto load = value(id, GpuUtilizationPercent)) {
        use.text = format("{}{:.0f}%", word("mean "), *load);
        use.share = *load / 100;
      }
      use.trail = trail(id, GpuUtilizationPercent);
      use.full = 100;
      if (gpu.info.ownership == Ownership::Shared) use.text += " shared";
      if (gpus.size() > kMostInFull && memory.share)
        use.text += format(", {:.0f}% full", 100 * *memory.share);
      for (const Metric metric : {GpuPower, GpuTemperature}) {
        if (const auto figure = value(id, metric))
          use.text += ", " + show_quantity(*figure, find_metric(metric)->unit);
      }
      all.push_back(std::move(use));
      if (gpus.size() <= kMostInFull) all.push_back(memory);
    }
  }

  void add_rate(const char* label, Metric metric) {
    constexpr double kNotableRate = 1 << 20;
    const auto rate = value(kJobSubject, metric);
    if (!rate || !(total().find(kJobSubject)->max(metric) >= kNotableRate)) return;
    all.push_back({.label = label,
                   .text = word("mean ") + show_quantity(*rate, Unit::BytesPerSecond),
                   .trail = trail(kJobSubject, metric),
                   .full = kNotableRate});
  }

  const LiveHost& host_;
  const Summary& summary_;
};

}  // namespace

Window drawn_stretch(const LiveHost& host) {
  const Window covered = host.covered();
  if (host.is_over()) return covered;
  return {std::max(covered.begin, covered.end - kRecent), covered.end};
}

Lines gauge_lines(const LiveHost& host, const Summary& summary, const Look& look) {
  constexpr std::size_t kBar = 10;
  constexpr std::size_t kShortestSparkline = 8;
  const std::vector<Gauge> gauges = Gauges(host, summary).all;
  std::size_t labels = 0;
  std::size_t texts = 26;  // Room to spare, so that the sparklines do not move.
  for (const Gauge& gauge : gauges) {
    labels = std::max(labels, gauge.label.size());
    texts = std::max(texts, display_width(gauge.text));
  }
  const bool has_bars = look.columns >= labels + kBar + texts + 2;
  Lines lines;
  for (const Gauge& gauge : gauges) {
    Line& line = lines.emplace_back().add_left(gauge.label, labels, Style::Bold);
    if (has_bars && gauge.share) add_bar(line, *gauge.share, kBar, gauge.style, look);
    if (has_bars && !gauge.share) line.add_left("", kBar);
    line.add_left(gauge.text, texts, gauge.style == Style::Calm ? Style::Plain : gauge.style);
    if (gauge.trail == nullptr || look.columns < line.width() + kShortestSparkline) continue;
    const auto slots = gauge.trail->slots(drawn_stretch(host), look.columns - line.width());
    line.add(sparkline(slots, gauge.full, look), Style::Calm);
  }
  return lines;
}

}  // namespace rv::top
