#include "outputs/monitoring/otlp/message.hpp"

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "model/format.hpp"
#include "model/version.hpp"
#include "outputs/monitoring/labels.hpp"

namespace rv::monitoring {
namespace {

using protozero::pbf_writer;

// Field numbers and values from opentelemetry-proto.
namespace otlp {
constexpr int kResourceMetrics = 1;
constexpr int kResource = 1, kScopeMetrics = 2;
constexpr int kResourceAttributes = 1;
constexpr int kKey = 1, kValue = 2, kStringValue = 1;
constexpr int kScope = 1, kMetrics = 2;
constexpr int kScopeName = 1, kScopeVersion = 2;
constexpr int kName = 1, kDescription = 2, kUnit = 3, kGauge = 5, kSum = 7;
constexpr int kPoints = 1, kTemporality = 2, kIsMonotonic = 3;
constexpr int kStartTime = 2, kTime = 3, kDouble = 4, kPointAttributes = 7, kFlags = 8;
constexpr int kPartialSuccess = 1, kRejectedPoints = 1;
constexpr int kDelta = 1, kCumulative = 2;
constexpr int kNoRecordedValue = 1;
}  // namespace otlp

const std::map<Labels, Point>& points_of(const Family* family, const Snapshot& snapshot) {
  static const std::map<Labels, Point> none;
  const auto found = snapshot.series.find(family);
  return found == snapshot.series.end() ? none : found->second;
}

void add_attribute(pbf_writer& owner, int field, std::string_view key, const std::string& value) {
  pbf_writer attribute(owner, field);
  attribute.add_string(otlp::kKey, key.data(), key.size());
  pbf_writer(attribute, otlp::kValue).add_string(otlp::kStringValue, value);
}

void add_resource(pbf_writer& owner, const Snapshot& now, const OtlpSettings& settings) {
  auto attributes = settings.resource;
  attributes.insert({{"service.name", "runvitals"},
                     {"service.instance.id", format("{}/{}", now.host, now.run)},
                     {"host.name", now.host}});
  pbf_writer resource(owner, otlp::kResource);
  for (const auto& [key, value] : attributes)
    add_attribute(resource, otlp::kResourceAttributes, as_label(key), as_label(value));
}

// No point means that the series has ended.
void add_point(pbf_writer& owner, const Snapshot& now, const Labels& labels,
               std::optional<Point> point) {
  pbf_writer fields(owner, otlp::kPoints);
  add_attribute(fields, otlp::kPointAttributes, "run", now.run);
  add_attribute(fields, otlp::kPointAttributes, "host", now.host);
  for (const auto& [key, value] : labels) add_attribute(fields, otlp::kPointAttributes, key, value);
  fields.add_fixed64(otlp::kTime, now.wall);
  if (!point) return fields.add_uint32(otlp::kFlags, otlp::kNoRecordedValue);
  if (point->start_wall != 0) fields.add_fixed64(otlp::kStartTime, point->start_wall);
  fields.add_double(otlp::kDouble, point->value);
}

void add_metric(pbf_writer& owner, const Family* family, const Snapshot& now,
                const Snapshot& before, bool sends_deltas) {
  const bool is_counter = family->kind == MetricKind::Counter;
  pbf_writer metric(owner, otlp::kMetrics);
  metric.add_string(otlp::kName, family->otlp_name);
  metric.add_string(otlp::kDescription, family->help);
  metric.add_string(otlp::kUnit, std::string(family->otlp_unit));
  pbf_writer data(metric, is_counter ? otlp::kSum : otlp::kGauge);
  if (is_counter) {
    data.add_enum(otlp::kTemporality, sends_deltas ? otlp::kDelta : otlp::kCumulative);
    data.add_bool(otlp::kIsMonotonic, true);
  }
  const auto& points = points_of(family, now);
  const auto& earlier_points = points_of(family, before);
  for (const auto& [labels, point] : points) {
    const auto earlier = earlier_points.find(labels);
    const bool is_delta = is_counter && sends_deltas && earlier != earlier_points.end() &&
                          earlier->second.start_wall == point.start_wall;
    add_point(data, now, labels,
              is_delta ? Point{point.value - earlier->second.value, before.wall} : point);
  }
  for (const auto& [labels, point] : earlier_points) {
    if (!points.contains(labels)) add_point(data, now, labels, std::nullopt);
  }
}

}  // namespace

std::string otlp_request(const Snapshot& now, const Snapshot& before,
                         const OtlpSettings& settings) {
  std::string bytes;
  {
    // A writer completes its message when it is destroyed.
    pbf_writer request(bytes);
    pbf_writer resource_metrics(request, otlp::kResourceMetrics);
    add_resource(resource_metrics, now, settings);
    pbf_writer metrics(resource_metrics, otlp::kScopeMetrics);
    pbf_writer scope(metrics, otlp::kScope);
    scope.add_string(otlp::kScopeName, "runvitals");
    scope.add_string(otlp::kScopeVersion, kVersion);
    scope.commit();
    for (const auto& [family, points] : now.series)
      add_metric(metrics, family, now, before, settings.sends_deltas);
    for (const auto& [family, points] : before.series) {
      if (!now.series.contains(family))
        add_metric(metrics, family, now, before, settings.sends_deltas);
    }
  }
  return bytes;
}

std::int64_t rejected_points(const std::string& response) {
  using protozero::pbf_wire_type;
  try {
    protozero::pbf_reader message(response);
    if (!message.next(otlp::kPartialSuccess, pbf_wire_type::length_delimited)) return 0;
    protozero::pbf_reader partial = message.get_message();
    return partial.next(otlp::kRejectedPoints, pbf_wire_type::varint) ? partial.get_int64() : 0;
  } catch (const protozero::exception&) {
    // Some receivers accept a request with a body of text.
    return 0;
  }
}

}  // namespace rv::monitoring
