#include "outputs/json_comparison.hpp"

#include "outputs/json_findings.hpp"

namespace rv {
namespace {

using json::Json;

Json run_json(const Summary& summary) {
  return {{"directory", summary.directory},
          {"attempt", summary.attempt.number},
          {"command", summary.command},
          {"state", name_of(summary.attempt.status)},
          {"steps", summary.steps.count}};
}

Json with_change(Json object, const Change& change, Unit unit) {
  object["before"] = json::quantity(change.before, unit);
  object["after"] = json::quantity(change.after, unit);
  object["change"] = json::quantity(change.difference(), unit);
  object["noise"] = json::quantity(change.noise, unit);
  object["verdict"] = name_of(change.verdict);
  return object;
}

Json finding_or_null(const std::optional<Finding>& finding) {
  return finding ? json::finding(*finding) : Json();
}

}  // namespace

std::string comparison_as_json(const Comparison& comparison) {
  Json figures = Json::object();
  for (const auto& figure : comparison.figures)
    figures[std::string(figure.key)] = with_change({}, figure.change, figure.unit);
  Json phases = Json::array();
  for (const auto& [name, seconds] : comparison.phases)
    phases.push_back(with_change({{"name", name}}, seconds, Unit::Seconds));
  Json functions = Json::array();
  for (const auto& [function, line, seconds] : comparison.functions) {
    functions.push_back(
        with_change({{"function", function.name}, {"file", function.file}, {"line", line}}, seconds,
                    Unit::Seconds));
  }
  Json ranks = Json::array();
  for (const RankChange& one : comparison.ranks) {
    const Unit unit = one.figure->unit;
    ranks.push_back({{"rank", one.rank},
                     {"host", one.host},
                     {"figure", one.figure->key},
                     {"before", json::quantity(one.before, unit)},
                     {"after", json::quantity(one.after, unit)},
                     {"change", json::quantity(one.after - one.before, unit)},
                     {"usual_change", json::quantity(one.usual_change, unit)}});
  }
  Json findings = Json::array();
  for (const auto& pair : comparison.findings) {
    findings.push_back({{"id", pair.latest().id},
                        {"before", finding_or_null(pair.before)},
                        {"after", finding_or_null(pair.after)}});
  }
  return json::text({
      {"schema", 1},
      {"before", run_json(comparison.before)},
      {"after", run_json(comparison.after)},
      {"figures", std::move(figures)},
      {"phases", std::move(phases)},
      {"functions", std::move(functions)},
      {"functions_per_step", comparison.functions_are_per_step},
      {"ranks", std::move(ranks)},
      {"findings", std::move(findings)},
      {"notes", comparison.notes},
  });
}

}  // namespace rv
