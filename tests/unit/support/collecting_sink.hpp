#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/records.hpp"

namespace rv::test {

// Keeps what a probe or a reader sends.
struct CollectingSink : RecordSink {
  std::map<SubjectId, Subject> subjects;
  std::vector<Sample> samples;
  std::vector<Event> events;

  void describe(const Subject& subject) override { subjects[subject.id] = subject; }
  void sample(const Sample& sample) override { samples.push_back(sample); }
  void event(const Event& event) override { events.push_back(event); }

  Readings latest(SubjectId subject) const {
    for (auto sample = samples.rbegin(); sample != samples.rend(); ++sample) {
      if (sample->subject == subject) return sample->readings;
    }
    return {};
  }

  std::string notices() const {
    std::string all;
    for (const Event& event : events) {
      if (event.kind == EventKind::Notice) all += event.text + "\n";
    }
    return all;
  }
};

}  // namespace rv::test
