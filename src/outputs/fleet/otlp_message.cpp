#include "outputs/fleet/otlp_message.hpp"

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "model/format.hpp"
#include "model/version.hpp"
#include "outputs/fleet/labeller.hpp"

namespace rv::fleet {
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

void add_attribute(pbf_writer& owner, int field, std::string_view key, const std::string& value) {
  pbf_writer attribute(owner, field);
  attribute.add_string(otlp::kKey, key.data(), key.size());
  pbf_writer(attribute, otlp::kValue).add_string(otlp::kStringValue, value);
}

class RequestWriter {
 public:
  RequestWriter(const Snapshot& now, const Snapshot& before, const OtlpSettings& settings)
      : now_(now), before_(before), settings_(settings) {}

  void write(pbf_writer& request) const {
    pbf_writer resource_metrics(request, otlp::kResourceMetrics);
    add_resource(resource_metrics);
    pbf_writer scope_metrics(resource_metrics, otlp::kScopeMetrics);
    {
      pbf_writer scope(scope_metrics, otlp::kScope);
      scope.add_string(otlp::kScopeName, "runvitals");
      scope.add_string(otlp::kScopeVersion, kVersion);
    }
    for (const auto& [family, points] : now_.series) add_metric(scope_metrics, family);
    for (const auto& [family, points] : before_.series) {
      if (!now_.series.contains(family)) add_metric(scope_metrics, family);
    }
  }

 private:
  void add_resource(pbf_writer& owner) const {
    auto attributes = settings_.resource;
    attributes.insert({{"service.name", "runvitals"},
                       {"service.instance.id", format("{}/{}", now_.host, now_.run)},
                       {"host.name", now_.host}});
    pbf_writer resource(owner, otlp::kResource);
    for (const auto& [key, value] : attributes)
      add_attribute(resource, otlp::kResourceAttributes, as_label(key), as_label(value));
  }

  void add_metric(pbf_writer& owner, const Family* family) const {
    const bool is_counter = family->kind == MetricKind::Counter;
    pbf_writer metric(owner, otlp::kMetrics);
    metric.add_string(otlp::kName, family->otlp_name);
    metric.add_string(otlp::kDescription, family->help);
    metric.add_string(otlp::kUnit, std::string(family->otlp_unit));
    pbf_writer data(metric, is_counter ? otlp::kSum : otlp::kGauge);
    if (is_counter) {
      data.add_enum(otlp::kTemporality, settings_.sends_deltas ? otlp::kDelta : otlp::kCumulative);
      data.add_bool(otlp::kIsMonotonic, true);
    }
    if (const auto points = now_.series.find(family); points != now_.series.end()) {
      for (const auto& [labels, point] : points->second) {
        const Point* earlier = before_.find(family, labels);
        const bool is_delta = is_counter && settings_.sends_deltas && earlier != nullptr &&
                              earlier->start_wall == point.start_wall;
        add_point(data, labels,
                  is_delta ? Point{point.value - earlier->value, before_.wall} : point);
      }
    }
    if (const auto points = before_.series.find(family); points != before_.series.end()) {
      for (const auto& [labels, point] : points->second) {
        if (now_.find(family, labels) == nullptr) add_point(data, labels, std::nullopt);
      }
    }
  }

  void add_point(pbf_writer& owner, const Labels& labels, std::optional<Point> point) const {
    pbf_writer fields(owner, otlp::kPoints);
    add_attribute(fields, otlp::kPointAttributes, "run", now_.run);
    add_attribute(fields, otlp::kPointAttributes, "host", now_.host);
    for (const auto& [key, value] : labels)
      add_attribute(fields, otlp::kPointAttributes, key, value);
    fields.add_fixed64(otlp::kTime, now_.wall);
    if (!point) return fields.add_uint32(otlp::kFlags, otlp::kNoRecordedValue);
    if (point->start_wall != 0) fields.add_fixed64(otlp::kStartTime, point->start_wall);
    fields.add_double(otlp::kDouble, point->value);
  }

  const Snapshot& now_;
  const Snapshot& before_;
  const OtlpSettings& settings_;
};

}  // namespace

std::string otlp_request(const Snapshot& now, const Snapshot& before,
                         const OtlpSettings& settings) {
  std::string bytes;
  pbf_writer request(bytes);
  RequestWriter(now, before, settings).write(request);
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

}  // namespace rv::fleet
