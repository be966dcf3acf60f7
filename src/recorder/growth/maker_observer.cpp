#include <array>
#include <map>

#include "model/observations/observation.hpp"
#include "model/secrets.hpp"
#include "os/background_thread.hpp"
#include "recorder/growth/maker_search.hpp"
#include "recorder/observer.hpp"

namespace rv {
namespace {

struct CountedResource {
  HolderReport::Resource resource;
  int JobProcess::* count;
  int smallest_rise;
};

// Threads and descriptors bring mappings with them, so those are searched last.
constexpr std::array<CountedResource, 3> kCountedResources{{
    {HolderReport::Resource::Threads, &JobProcess::threads, 8},
    {HolderReport::Resource::Descriptors, &JobProcess::descriptors, 12},
    {HolderReport::Resource::Mappings, &JobProcess::mappings, 800},
}};

// Looks for the maker of what a process keeps gaining, in one process at a time.
class MakerObserver : public Observer {
 public:
  explicit MakerObserver(const ObserverContext& context) : context_(context) {}
  MakerObserver(const MakerObserver&) = delete;
  MakerObserver& operator=(const MakerObserver&) = delete;
  ~MakerObserver() override {
    if (search_) search_->is_cancelled = true;
  }

  void follow(Nanos now, std::span<const JobProcess> processes, bool is_last) override {
    if (search_) take_news(now);
    if (is_last || now < due_) return;
    due_ = now + kSecond / 2 - kSecond / 20;
    for (const JobProcess& process : processes) {
      auto& counts = processes_[process.subject];
      for (std::size_t kind = 0; kind < kCountedResources.size(); ++kind)
        follow_count(now, process, kCountedResources.at(kind), counts.at(kind));
    }
    if (processes_.size() <= 2 * processes.size() + 64) return;
    std::erase_if(processes_, [&](const auto& one) {
      return one.first != searched_process_ &&
             std::ranges::find(processes, one.first, &JobProcess::subject) == processes.end();
    });
  }

 private:
  // Searches use this share of a core in the long run, and may spend what 2,000 s save.
  static constexpr int kRestPerSearch = 2000;
  static constexpr Nanos kMostSaved = 2000 * kSecond;

  struct Count {
    RiseTracker rises;
    int searched_at = 0;  // The count when its maker was last found.
    HolderReport reported;
  };

  void follow_count(Nanos now, const JobProcess& process, const CountedResource& kind,
                    Count& count) {
    // A maker is looked for again after much more growth, since it may be another by then.
    constexpr int kGrowthToSearchAgain = 8;
    // --allocations sees every mapping being made.
    if (kind.resource == HolderReport::Resource::Mappings && context_.options.samples_allocations)
      return;
    const auto suspicion = count.rises.add(now, process.*kind.count, kind.smallest_rise);
    if (!suspicion || search_ || now < paid_until_ ||
        suspicion->count < kGrowthToSearchAgain * count.searched_at)
      return;
    auto search = std::make_shared<MakerSearch>();
    search->pid = process.pid;
    search->resource = kind.resource;
    search->suspicion = *suspicion;
    search->reads_stacks = context_.options.stack_rate != 0;
    // The job may have used up the threads that it shares with the recorder.
    if (!run_in_background([search] { run_search(*search); })) return;
    search_ = std::move(search);
    searched_process_ = process.subject;
    searched_count_ = &count;
  }

  void take_news(Nanos now) {
    const std::shared_ptr<MakerSearch> search = search_;
    const std::scoped_lock lock(search->mutex);
    if (auto news = std::exchange(search->news, std::nullopt))
      report(now, std::move(*news), search->has_found_maker);
    if (!search->cpu_time) return;
    if (search->has_found_maker) searched_count_->searched_at = search->suspicion.count;
    constexpr Nanos kLeastCharge = 50 * kMillisecond;
    paid_until_ = std::max(paid_until_, now - kMostSaved) +
                  kRestPerSearch * std::max(*search->cpu_time, kLeastCharge);
    search_.reset();
  }

  void report(Nanos now, HolderReport news, bool has_maker) {
    constexpr std::size_t kLongestPattern = 200;
    constexpr std::size_t kMostFrames = 64;
    news.pattern = hide_secrets_in(news.pattern).substr(0, kLongestPattern);
    // A path may well come from an argument.
    const bool is_kind = news.pattern.starts_with("socket:") || news.pattern.starts_with("pipe:");
    if (context_.options.hides_arguments && !is_kind) news.pattern.clear();
    for (Holder& holder : news.holders) {
      if (holder.stack.size() > kMostFrames)
        holder.stack.erase(holder.stack.begin(), holder.stack.end() - kMostFrames);
    }
    HolderReport& reported = searched_count_->reported;
    // A maker that an earlier search found stands until it is replaced.
    const bool is_less = searched_count_->searched_at > 0 && !has_maker;
    if (news == reported || (is_less && news.pattern == reported.pattern)) return;
    reported = news;
    context_.sink.event(observed(now, searched_process_, std::move(news)));
  }

  ObserverContext context_;
  std::map<SubjectId, std::array<Count, kCountedResources.size()>> processes_;
  Nanos due_ = 0;
  Nanos paid_until_ = -kMostSaved;
  std::shared_ptr<MakerSearch> search_;
  SubjectId searched_process_ = kNoSubject;
  Count* searched_count_ = nullptr;
};

}  // namespace

std::unique_ptr<Observer> observe_makers(const ObserverContext& context) {
  return std::make_unique<MakerObserver>(context);
}

}  // namespace rv
