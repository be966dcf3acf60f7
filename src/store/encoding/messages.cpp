#include "store/encoding/messages.hpp"

#include <concepts>
#include <type_traits>

#include "model/observations/observation.hpp"
#include "store/encoding/frames.hpp"
#include "store/encoding/wire.hpp"

namespace rv {
namespace {

// Each each_field() overload lists a record's fields once, for both writing and reading. The field
// numbers are part of the format: add new ones, and never change or reuse one.

template <class T, class Record>
concept Is = std::same_as<std::remove_const_t<T>, Record>;

constexpr std::uint32_t kVersionField = 1;

void each_field(Is<RunHeader> auto& header, auto&& field) {
  field(2, header.writer.host);
  field(3, header.writer.boot_id);
  field(4, header.writer.pid_namespace);
  field(5, header.writer.pid);
  field(6, header.writer.start_ticks);
  field(7, header.product_version);
  field(8, header.command);
  field(9, header.working_directory);
  field(10, header.environment);
  field(11, header.attached);
  field(12, header.interval);
  field(13, header.began);
  field(14, header.began_wall);
  field(15, header.hang_after);
  field(16, header.launch.id);
  field(17, header.launch.task);
  field(18, header.launch.tasks);
  field(19, header.launch.starts_together);
  field(20, header.launch.may_span_hosts);
  field(21, header.launch.may_share_host);
  field(22, header.cpus);
}

void each_field(Is<ClockPair> auto& clocks, auto&& field) {
  field(2, clocks.monotonic);
  field(3, clocks.wall);
}

void each_field(Is<RunEnding> auto& ending, auto&& field) {
  field(1, ending.time);
  field(2, ending.reason);
  field(3, ending.exit.code);
  field(4, ending.exit.signal);
  field(5, ending.stop_signal);
  field(6, ending.stop_time);
}

void each_field(Is<Event> auto& event, auto&& field) {
  field(1, event.kind);
  field(2, event.time);
  field(3, event.subject);
  field(4, event.value);
  field(5, event.text);
}

// The report of an observation is in this field plus the number of its type.
constexpr std::uint32_t kFirstReportField = 16;

struct AnyField {
  void operator()(std::uint32_t /*number*/, auto& /*member*/) const {}
};

template <class Record>
concept ListsOwnFields = requires(Record& record) { Record::each_field(record, AnyField{}); };

template <ListsOwnFields Record>
void each_field(Record& record, auto&& field) {
  Record::each_field(record, field);
}

constexpr std::uint32_t kScopeField = 1;

void each_field(Is<Subject> auto& subject, auto&& field) {
  field(2, subject.id);
  field(3, subject.began);
  field(4, subject.ended);
}

template <class Info>
  requires std::is_empty_v<Info>
void each_field(Info& /*info*/, auto&& /*field*/) {}

void each_field(Is<ProcessInfo> auto& process, auto&& field) {
  field(5, process.pid);
  field(6, process.parent);
  field(7, process.name);
  field(8, process.command);
  field(9, process.is_root);
  field(10, process.rank);
  field(11, process.exit.code);
  field(12, process.exit.signal);
  field(13, process.rank_source);
}

void each_field(Is<CgroupInfo> auto& cgroup, auto&& field) {
  field(5, cgroup.path);
  field(6, cgroup.version);
}

void each_field(Is<GpuInfo> auto& gpu, auto&& field) {
  field(5, gpu.uuid);
  field(6, gpu.index);
  field(7, gpu.mig_index);
  field(8, gpu.name);
  field(9, gpu.ownership);
  field(10, gpu.belongs_to_job);
}

void each_field(Is<GpuProcessInfo> auto& use, auto&& field) {
  field(5, use.gpu);
  field(6, use.process);
}

void each_field(Is<ThreadInfo> auto& thread, auto&& field) {
  field(5, thread.process);
  field(6, thread.tid);
  field(7, thread.name);
}

void each_field(Is<StepperInfo> auto& stepper, auto&& field) {
  field(5, stepper.process);
  field(6, stepper.source);
}

void each_field(Is<PhaseInfo> auto& phase, auto&& field) {
  field(5, phase.name);
}

void each_field(Is<PhaseSetInfo> auto& set, auto&& field) {
  field(5, set.names);
}

void each_field(Is<VolumeInfo> auto& volume, auto&& field) {
  field(5, volume.mount_point);
  field(6, volume.folder);
}

template <class T>
concept IntegerOrEnum = std::integral<T> || std::is_enum_v<T>;

class FieldWriter {
 public:
  explicit FieldWriter(std::string& message) : writer_(message) {}

  void operator()(std::uint32_t number, IntegerOrEnum auto value) {
    writer_.add_sint64(number, static_cast<std::int64_t>(value));
  }
  void operator()(std::uint32_t number, const std::string& text) {
    writer_.add_bytes(number, text);
  }
  template <class T>
  void operator()(std::uint32_t number, const std::optional<T>& value) {
    if (value) (*this)(number, *value);
  }
  template <class T>
  void operator()(std::uint32_t number, const std::vector<T>& values) {
    for (const T& value : values) (*this)(number, value);
  }
  void operator()(std::uint32_t number, const ListsOwnFields auto& record) {
    std::string message;
    each_field(record, FieldWriter(message));
    writer_.add_bytes(number, message);
  }
  void operator()(std::uint32_t number, const Variables& variables) {
    for (const auto& [name, value] : variables)
      (*this)(number, std::string(name).append("=").append(value));
  }

 private:
  protozero::pbf_writer writer_;
};

template <IntegerOrEnum T>
void read_field(wire::Fields& fields, T& value) {
  value = static_cast<T>(fields.integer());
}

void read_field(wire::Fields& fields, std::string& text) {
  text = fields.bytes();
}

template <class T>
void read_field(wire::Fields& fields, std::optional<T>& value) {
  read_field(fields, value.emplace());
}

template <class Record>
Record decode_as(std::string_view message);

template <ListsOwnFields Record>
void read_field(wire::Fields& fields, Record& record) {
  record = decode_as<Record>(fields.bytes());
}

template <class T>
void read_field(wire::Fields& fields, std::vector<T>& values) {
  read_field(fields, values.emplace_back());
}

void read_field(wire::Fields& fields, Variables& variables) {
  const std::string_view entry = fields.bytes();
  const std::size_t equals = entry.find('=');
  wire::require(equals != std::string_view::npos);
  variables.emplace(entry.substr(0, equals), entry.substr(equals + 1));
}

template <class Record>
Record decode_as(std::string_view message) {
  Record record;
  for (wire::Fields fields(message); fields.next();) {
    each_field(record, [&, found = fields.number()](std::uint32_t number, auto& member) {
      if (number == found) read_field(fields, member);
    });
  }
  return record;
}

std::string encode_fields(const auto& record, std::string message = {}) {
  each_field(record, FieldWriter(message));
  return message;
}

std::string leading_field(std::uint32_t number, IntegerOrEnum auto value) {
  std::string message;
  FieldWriter{message}(number, value);
  return message;
}

std::int64_t decode_leading_field(std::string_view message, std::uint32_t number) {
  wire::Fields fields(message);
  wire::require(fields.next() && fields.number() == number);
  return fields.integer();
}

template <std::size_t kScope = 0>
std::optional<Subject::Info> decode_info(std::uint64_t scope, std::string_view message) {
  if constexpr (kScope == std::variant_size_v<Subject::Info>) {
    return std::nullopt;
  } else if (scope == kScope) {
    return decode_as<std::variant_alternative_t<kScope, Subject::Info>>(message);
  } else {
    return decode_info<kScope + 1>(scope, message);
  }
}

template <std::size_t kType = 0>
void decode_report(wire::Fields& fields, Event& event) {
  using Reports = decltype(Observation::report);
  if constexpr (kType < std::variant_size_v<Reports>) {
    if (fields.number() != kFirstReportField + kType)
      return decode_report<kType + 1>(fields, event);
    event = observed(event.time, event.subject,
                     decode_as<std::variant_alternative_t<kType, Reports>>(fields.bytes()));
  }
}

void require_times(std::initializer_list<Nanos> times) {
  for (const Nanos time : times) {
    wire::require(time >= -wire::kLongestSpan && time <= wire::kLongestUptime);
  }
}

}  // namespace

std::string encode(const RunHeader& header) {
  return encode_fields(header, leading_field(kVersionField, kFormatVersion));
}

std::string encode(const ClockPair& chunk_start) {
  return encode_fields(chunk_start, leading_field(kVersionField, kFormatVersion));
}

std::string encode(const RunEnding& ending) {
  return encode_fields(ending);
}

std::string encode(const Event& event) {
  std::string message = encode_fields(event);
  if (!event.observation) return message;
  const auto& report = event.observation->report;
  std::visit(
      [&](const auto& one) { FieldWriter{message}(kFirstReportField + report.index(), one); },
      report);
  return message;
}

std::string encode(const Subject& subject) {
  const std::string common = encode_fields(subject, leading_field(kScopeField, subject.scope()));
  return std::visit([&](const auto& info) { return encode_fields(info, common); }, subject.info);
}

std::string encode(const RunListing& listing) {
  return encode_fields(listing);
}

RunListing decode_listing(std::string_view message) {
  auto listing = decode_as<RunListing>(message);
  wire::require(listing.state <= RunListing::State::NotARun);
  return listing;
}

std::int64_t decode_format_version(std::string_view message) {
  return decode_leading_field(message, kVersionField);
}

RunHeader decode_header(std::string_view message) {
  auto header = decode_as<RunHeader>(message);
  require_times({header.began, header.interval});
  header.began_wall = std::clamp<Nanos>(header.began_wall, 0, wire::kLatestWall);
  header.hang_after = std::clamp<Nanos>(header.hang_after, 0, wire::kLongestUptime);
  return header;
}

ClockPair decode_chunk_start(std::string_view message) {
  auto clocks = decode_as<ClockPair>(message);
  require_times({clocks.monotonic});
  clocks.wall = std::clamp<Nanos>(clocks.wall, 0, wire::kLatestWall);
  return clocks;
}

RunEnding decode_ending(std::string_view message) {
  const auto ending = decode_as<RunEnding>(message);
  require_times({ending.time, ending.stop_time});
  return ending;
}

Event decode_event(std::string_view message) {
  auto event = decode_as<Event>(message);
  require_times({event.time});
  for (wire::Fields fields(message); fields.next();) decode_report(fields, event);
  return event;
}

std::optional<Subject> decode_subject(std::string_view message) {
  auto info = decode_info(decode_leading_field(message, kScopeField), message);
  if (!info) return std::nullopt;
  auto subject = decode_as<Subject>(message);
  require_times({subject.began, subject.ended.value_or(0)});
  subject.info = std::move(*info);
  return subject;
}

}  // namespace rv
