#include "outputs/monitoring/otlp/settings.hpp"

#include <gtest/gtest.h>

#include "outputs/monitoring/options.hpp"

namespace rv::monitoring {
namespace {

OtlpSettings settings_from(const std::map<std::string, std::string>& variables,
                           const std::string& url = "") {
  return read_otlp_settings(url, [&](const char* name) {
    const auto found = variables.find(std::string(name).substr(std::size("OTEL")));
    return found == variables.end() ? nullptr : found->second.c_str();
  });
}

TEST(OtlpSettings, TheOptionComesBeforeTheVariablesAndThoseBeforeTheDefault) {
  std::map<std::string, std::string> variables{{"EXPORTER_OTLP_ENDPOINT", ""}};
  EXPECT_EQ(settings_from(variables).target.url, "http://localhost:4318/v1/metrics");
  variables["EXPORTER_OTLP_ENDPOINT"] = "https://all/otlp";
  EXPECT_EQ(settings_from(variables).target.url, "https://all/otlp/v1/metrics");
  variables["EXPORTER_OTLP_METRICS_ENDPOINT"] = "https://metrics";
  EXPECT_EQ(settings_from(variables).target.url, "https://metrics");
  EXPECT_EQ(settings_from(variables, "http://own/v1/metrics").target.url, "http://own/v1/metrics");
}

TEST(OtlpSettings, BadVariablesAreNamedWithoutTheirValues) {
  const OtlpSettings settings = settings_from({{"EXPORTER_OTLP_HEADERS", "a=hunter2%0D%0Ab: c"},
                                               {"EXPORTER_OTLP_PROTOCOL", "grpc"},
                                               {"METRIC_EXPORT_INTERVAL", "0"}});
  EXPECT_TRUE(settings.is_enabled && settings.target.headers.empty());
  EXPECT_EQ(settings.interval, 60 * kSecond);
  ASSERT_EQ(settings.problems.size(), 3U);
  EXPECT_EQ(
      settings.problems.front(),
      "OTEL_EXPORTER_OTLP_HEADERS is ignored; give NAME=VALUE pairs, with commas between them.");
  EXPECT_FALSE(settings_from({{"EXPORTER_OTLP_ENDPOINT", "collector"}}).is_enabled);
  EXPECT_FALSE(settings_from({{"SDK_DISABLED", "TRUE"}}).is_enabled);
  EXPECT_FALSE(settings_from({{"METRICS_EXPORTER", "none"}}).is_enabled);
}

TEST(OtlpSettings, ACommandOrAProcessIdIsNotTakenForTheUrl) {
  for (const char* word : {"python", "./train.sh", "/opt/a:1/run", "4242", "--", "-q"})
    EXPECT_FALSE(looks_like_url(word)) << word;
  for (const char* word : {"https://a", "grpc://a", "a:4318", "[::1]:4318/otlp"})
    EXPECT_TRUE(looks_like_url(word)) << word;
}

}  // namespace
}  // namespace rv::monitoring
