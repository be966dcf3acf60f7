#include "outputs/pprof.hpp"

#include <array>
#include <protozero/pbf_writer.hpp>
#include <unordered_map>

#include "model/format.hpp"
#include "model/printable.hpp"
#include "outputs/gzip.hpp"
#include "outputs/stack_labels.hpp"

namespace rv {
namespace {

using protozero::pbf_tag_type;
using protozero::pbf_writer;

// The fields of Profile in profile.proto. Those of its small messages are numbered from 1, in the
// order in which add_numbers() is given them.
constexpr pbf_tag_type kSampleType = 1;
constexpr pbf_tag_type kSample = 2;
constexpr pbf_tag_type kMapping = 3;
constexpr pbf_tag_type kLocation = 4;
constexpr pbf_tag_type kFunction = 5;
constexpr pbf_tag_type kStringTable = 6;
constexpr pbf_tag_type kTimeNanos = 9;
constexpr pbf_tag_type kDurationNanos = 10;
constexpr pbf_tag_type kDefaultSampleType = 14;

constexpr pbf_tag_type kSampleLocations = 1;
constexpr pbf_tag_type kSampleValues = 2;
constexpr pbf_tag_type kSampleLabel = 3;
constexpr pbf_tag_type kLocationId = 1;
constexpr pbf_tag_type kLocationMapping = 2;
constexpr pbf_tag_type kLocationLine = 4;

constexpr std::int64_t kOnlyMapping = 1;

void add_numbers(pbf_writer& parent, pbf_tag_type tag, std::initializer_list<std::int64_t> values) {
  pbf_writer message(parent, tag);
  pbf_tag_type field = 0;
  for (const std::int64_t value : values) {
    ++field;
    if (value != 0) message.add_int64(field, value);
  }
}

class Encoder {
 public:
  explicit Encoder(const RunProfile& profile) : profile_(profile) {}

  std::string encode() {
    text("");
    add_numbers(writer_, kSampleType, {text("samples"), text("count")});
    add_numbers(writer_, kSampleType, {text("cpu"), text("nanoseconds")});
    if (!profile_.on_cpu) add_numbers(writer_, kSampleType, {text("wall"), text("nanoseconds")});
    writer_.add_int64(kDefaultSampleType, text(profile_.on_cpu ? "cpu" : "wall"));
    writer_.add_int64(kTimeNanos, profile_.began_wall);
    writer_.add_int64(kDurationNanos, profile_.duration);
    // It has functions, files and lines, so pprof does not look for a binary to get them from.
    add_numbers(writer_, kMapping, {kOnlyMapping, 0, 0, 0, text("python"), 0, 1, 1, 1});
    for (const ThreadProfile& thread : profile_.threads) add_samples(thread);
    add_locations();
    add_functions();
    for (const std::string* one : strings_) writer_.add_string(kStringTable, *one);
    return std::move(bytes_);
  }

 private:
  std::int64_t text(std::string_view value) {
    const auto [entry, is_new] = string_ids_.try_emplace(printable(value), std::ssize(strings_));
    if (is_new) strings_.push_back(&entry->first);
    return entry->second;
  }

  void add_samples(const ThreadProfile& one) {
    const ThreadIdentity& thread = one.thread;
    const auto labels = std::to_array<std::pair<std::int64_t, std::int64_t>>({
        {text("host"), text(thread.host)},
        {text("process"), text(kind_of_process(thread))},
        {text("pid"), text(format("{}", thread.pid))},
        {text("thread"), text(thread_label(thread))},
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
    for (const auto& [place, id] : locations_) {
      pbf_writer location(writer_, kLocation);
      location.add_int64(kLocationId, id);
      location.add_int64(kLocationMapping, kOnlyMapping);
      add_numbers(location, kLocationLine, {place.first + 1, place.second});
    }
  }

  // Given a system name too, pprof would take "<module>" for a C++ template and strip it.
  void add_functions() {
    for (FunctionId id = 0; id < profile_.table.function_count(); ++id) {
      const Function& function = profile_.table.function(id);
      add_numbers(writer_, kFunction,
                  {id + 1, text(function.name), 0, text(function.file), function.first_line});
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
  out.write(gzip(Encoder(profile).encode()));
}

}  // namespace rv
