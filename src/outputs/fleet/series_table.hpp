#pragma once

#include <optional>

#include "model/subjects.hpp"
#include "outputs/fleet/snapshot.hpp"

namespace rv::fleet {

// Merges readings into series, a round at a time. A series lasts while something reports to it, and
// a counter does not fall when one of its sources ends.
class SeriesTable {
 public:
  struct Source {
    std::size_t recording = 0;
    SubjectId subject = kNoSubject;

    auto operator<=>(const Source&) const = default;
  };

  enum class Standing {
    Current,
    Final,       // Its recording has ended.
    Unreadable,  // It is the last value of a counter that cannot be read now.
  };

  void add(const Family& family, const Labels& labels, double value, Source source,
           Standing standing = Standing::Current);

  // `previous_wall` is when the round before this one was closed, or the recording began.
  BySeries<Point> close_round(Nanos previous_wall);

 private:
  struct Report {
    double value;
    Standing standing;
  };

  struct Series {
    double merged(Merge merge) const;
    double growth(Merge merge) const;

    std::map<Source, Report> reports;
    std::map<Source, Report> earlier_reports;
    std::optional<Point> total;
  };

  BySeries<Series> series_;
};

}  // namespace rv::fleet
