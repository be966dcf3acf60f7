#include "outputs/json/documents.hpp"
#include "outputs/json/values.hpp"

namespace rv {
namespace {

using json::Json;

Json run_json(const Summary& summary) {
  return {{"directory", summary.directory},
          {"attempt", summary.attempt.number},
          {"command", summary.command},
          {"state", name_of(summary.attempt.status)},
          {"steps", summary.steps.count},
          {"name", summary.labels.name.empty() ? Json() : Json(summary.labels.name)}};
}

Json label_change_json(const LabelChange& one) {
  return {{"kind", name_of(one.kind)},
          {"key", one.key.empty() ? Json() : Json(one.key)},
          {"before", json::or_null(one.before)},
          {"after", json::or_null(one.after)},
          {"verdict", one.is_change() ? "changed" : "not recorded"}};
}

Json with_change(Json object, const Change& change, Unit unit) {
  object["before"] = json::quantity(change.before, unit);
  object["after"] = json::quantity(change.after, unit);
  object["change"] = json::quantity(change.difference(), unit);
  object["noise"] = json::quantity(change.noise, unit);
  object["verdict"] = name_of(change.verdict);
  object["noise_source"] =
      change.noise ? Json(change.is_noise_measured ? "measured" : "assumed") : Json();
  object["reason"] = change.doubt ? Json(explain(*change.doubt).reason) : Json();
  object["remedy"] = change.doubt ? Json(explain(*change.doubt).remedy) : Json();
  return object;
}

Json phase_change_json(const Comparison::Phase& phase) {
  Json object = with_change({{"name", phase.name}}, phase.seconds, Unit::Seconds);
  object["count"] = with_change({}, phase.count, Unit::Count);
  object["total_seconds"] = with_change({}, phase.total_seconds, Unit::Seconds);
  return object;
}

Json activity_change_json(const Comparison::ActivityTime& one) {
  return with_change({{"activity", name_of(one.use)}, {"per_step", one.is_per_step}}, one.seconds,
                     Unit::Seconds);
}

Json rank_change_json(const RankChange& one) {
  const Unit unit = one.figure->unit;
  return {{"rank", one.rank},
          {"host", one.host},
          {"figure", one.figure->key},
          {"before", json::quantity(one.before, unit)},
          {"after", json::quantity(one.after, unit)},
          {"change", json::quantity(one.after - one.before, unit)},
          {"usual_change", json::quantity(one.usual_change, unit)}};
}

Json comparison_json(const Comparison& comparison) {
  Json figures = Json::object();
  for (const auto& figure : comparison.figures)
    figures[std::string(figure.key)] = with_change({}, figure.change, figure.unit);
  const auto function_json = [](const auto& one) {
    const auto& [function, line, seconds] = one;
    return with_change({{"function", function.name},
                        {"file", function.file},
                        {"line", line.line},
                        {"line_before", json::seconds(line.before)},
                        {"line_after", json::seconds(line.after)}},
                       seconds, Unit::Seconds);
  };
  const auto pair_json = [](const auto& pair) -> Json {
    return {{"id", pair.latest().id},
            {"before", pair.before ? json::finding(*pair.before) : Json()},
            {"after", pair.after ? json::finding(*pair.after) : Json()}};
  };
  return {
      {"schema", 1},
      {"before", run_json(comparison.before())},
      {"after", run_json(comparison.after())},
      {"figures", std::move(figures)},
      {"time_budget", json::list_of(comparison.activities, activity_change_json)},
      {"phases", json::list_of(comparison.phases, phase_change_json)},
      {"functions", json::list_of(comparison.functions, function_json)},
      {"functions_per_step", comparison.functions_are_per_step},
      {"ranks", json::list_of(comparison.ranks, rank_change_json)},
      {"findings", json::list_of(comparison.findings, pair_json)},
      {"notes", comparison.notes},
      {"labels", json::list_of(comparison.labels, label_change_json)},
  };
}

Json run_group_json(const RunGroup& group) {
  Json figures = Json::object();
  for (const auto& [key, label, unit, spread, noise] : group.figures) {
    figures[std::string(key)] = {{"mean", json::quantity(spread.mean, unit)},
                                 {"min", json::quantity(spread.min, unit)},
                                 {"max", json::quantity(spread.max, unit)},
                                 {"noise", json::quantity(noise, unit)}};
  }
  return {
      {"runs", json::list_of(group.runs, [](const auto& run) { return run_json(run->summary); })},
      {"figures", std::move(figures)}};
}

}  // namespace

std::string comparison_as_json(const Comparison& comparison) {
  return json::text(comparison_json(comparison));
}

std::string comparison_as_json(const GroupComparison& all) {
  return json::text({{"schema", 1},
                     {"groups", json::list_of(all.groups, run_group_json)},
                     {"comparisons", json::list_of(all.comparisons, comparison_json)},
                     {"notes", all.notes}});
}

}  // namespace rv
