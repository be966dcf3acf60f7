#include <array>
#include <protozero/pbf_writer.hpp>
#include <unordered_map>

#include "model/format.hpp"
#include "model/printable.hpp"
#include "outputs/files/gzip.hpp"
#include "outputs/profiles/formats.hpp"
#include "outputs/text/labels.hpp"

namespace rv {
namespace {

using protozero::pbf_tag_type;
using protozero::pbf_writer;

// Field numbers of the Profile, Sample and Location messages in profile.proto.
enum ProfileField {
  kSampleType = 1,
  kSample = 2,
  kMapping = 3,
  kLocation = 4,
  kFunction = 5,
  kStringTable = 6,
  kTimeNanos = 9,
  kDurationNanos = 10,
  kDefaultSampleType = 14,
};
enum SampleField { kSampleLocations = 1, kSampleValues = 2, kSampleLabel = 3 };
enum LocationField { kLocationId = 1, kLocationMapping = 2, kLocationLine = 4 };

constexpr std::int64_t kOnlyMapping = 1;

// Adds a message whose fields 1, 2, 3 and so on hold these values.
void add_numbers(pbf_writer& parent, pbf_tag_type tag, std::initializer_list<std::int64_t> values) {
  pbf_writer message(parent, tag);
  pbf_tag_type field = 0;
  for (const std::int64_t value : values) {
    ++field;
    if (value != 0) message.add_int64(field, value);
  }
}

class PprofEncoder {
 public:
  explicit PprofEncoder(const RunProfile& profile) : profile_(profile) {}

  std::string encode() {
    string_id("");
    add_numbers(writer_, kSampleType, {string_id("samples"), string_id("count")});
    add_numbers(writer_, kSampleType, {string_id("cpu"), string_id("nanoseconds")});
    if (!profile_.on_cpu)
      add_numbers(writer_, kSampleType, {string_id("wall"), string_id("nanoseconds")});
    writer_.add_int64(kDefaultSampleType, string_id(profile_.on_cpu ? "cpu" : "wall"));
    writer_.add_int64(kTimeNanos, profile_.began_wall);
    writer_.add_int64(kDurationNanos, profile_.duration);
    // The last three say that functions, files and lines are present, so pprof needs no binary.
    add_numbers(writer_, kMapping, {kOnlyMapping, 0, 0, 0, string_id("python"), 0, 1, 1, 1});
    for (const ThreadProfile& thread : profile_.threads) add_samples(thread);
    add_locations();
    add_functions();
    for (const std::string* one : strings_) writer_.add_string(kStringTable, *one);
    return std::move(bytes_);
  }

 private:
  std::int64_t string_id(std::string_view value) {
    const auto [entry, is_new] = string_ids_.try_emplace(printable(value), std::ssize(strings_));
    if (is_new) strings_.push_back(&entry->first);
    return entry->second;
  }

  void add_samples(const ThreadProfile& one) {
    const ThreadIdentity& thread = one.thread;
    const auto labels = std::to_array<std::pair<std::int64_t, std::int64_t>>({
        {string_id("host"), string_id(thread.host)},
        {string_id("process"), string_id(kind_of_process(thread))},
        {string_id("pid"), string_id(format("{}", thread.pid))},
        {string_id("thread"), string_id(thread_label(thread))},
    });
    for (const auto& [stack, spent] : one.stacks) {
      std::vector<std::int64_t> locations;
      for (StackId rest = stack; rest != kEmptyStack; rest = profile_.table.frame(rest).caller) {
        const Frame& frame = profile_.table.frame(rest);
        const auto next = std::ssize(locations_) + 1;
        locations.push_back(
            locations_.try_emplace({frame.function, frame.line}, next).first->second);
      }
      std::vector<std::int64_t> values{spent.samples, spent.on_cpu};
      if (!profile_.on_cpu) values.push_back(spent.time);
      pbf_writer sample(writer_, kSample);
      sample.add_packed_int64(kSampleLocations, locations.begin(), locations.end());
      sample.add_packed_int64(kSampleValues, values.begin(), values.end());
      for (const auto& [key, value] : labels) add_numbers(sample, kSampleLabel, {key, value});
    }
  }

  void add_locations() {
    for (const auto& [function_and_line, id] : locations_) {
      pbf_writer location(writer_, kLocation);
      location.add_int64(kLocationId, id);
      location.add_int64(kLocationMapping, kOnlyMapping);
      add_numbers(location, kLocationLine, {function_and_line.first + 1, function_and_line.second});
    }
  }

  // The system name stays 0. With one, pprof would take "<module>" for a C++ template and strip it.
  void add_functions() {
    for (FunctionId id = 0; id < profile_.table.function_count(); ++id) {
      const Function& function = profile_.table.function(id);
      add_numbers(
          writer_, kFunction,
          {id + 1, string_id(function.name), 0, string_id(function.file), function.first_line});
    }
  }

  const RunProfile& profile_;
  std::string bytes_;
  pbf_writer writer_{bytes_};
  std::unordered_map<std::string, std::int64_t> string_ids_;
  std::vector<const std::string*> strings_;
  std::map<std::pair<FunctionId, int>, std::int64_t> locations_;
};

}  // namespace

void write_pprof(const RunProfile& profile, OutputFile& out) {
  out.write(gzip(PprofEncoder(profile).encode()));
}

}  // namespace rv
