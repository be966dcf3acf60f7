#pragma once

#include <variant>

#include "model/observations/errors.hpp"
#include "model/observations/holders.hpp"
#include "model/observations/labels.hpp"
#include "model/observations/waits.hpp"
#include "model/records.hpp"

namespace rv {

// A close look at one process, taken only when something seems wrong, or the job's labels. Each
// type numbers its fields in each_field(). Those numbers and the order of the alternatives are
// stored in recordings.
struct Observation {
  std::variant<ErrorReport, WaitReport, HolderReport, ActivityReport, Labels> report;
};

template <class Report>
Event observed(Nanos time, SubjectId process, Report report) {
  return {.kind = EventKind::Observation,
          .time = time,
          .subject = process,
          .observation = std::make_shared<const Observation>(Observation{std::move(report)})};
}

// Null unless the event holds a report of this type.
template <class Report>
const Report* report_in(const Event& event) {
  return event.observation ? std::get_if<Report>(&event.observation->report) : nullptr;
}

}  // namespace rv
