#include <gtest/gtest.h>

#include "model/error.hpp"
#include "model/printable.hpp"
#include "model/quantities.hpp"
#include "model/secrets.hpp"

namespace rv {
namespace {

using Words = std::vector<std::string>;

TEST(Quantities, OrdinarySpellingsAreRead) {
  for (const char* text : {"90", "90s", "1.5m", "1m30s", "1 min 30 s", "1:30", "90000ms"}) {
    EXPECT_EQ(parse_duration(text), 90 * kSecond) << text;
  }
  for (const char* text : {"8G", "8g", "8Gi", "8 GiB", "8192M"}) {
    EXPECT_EQ(parse_size(text), std::int64_t{8} << 30) << text;
  }
  EXPECT_EQ(parse_size("8GB"), 8'000'000'000);
}

TEST(Quantities, NonsenseIsRefused) {
  for (const char* text : {"", "-1", "nan", "inf", "1e99", "5 parsecs", "s"}) {
    EXPECT_THROW(parse_duration(text), UsageError) << text;
    EXPECT_THROW(parse_size(text), UsageError) << text;
  }
}

TEST(Quantities, RoundingNeverShowsFourDigits) {
  EXPECT_EQ(show_bytes(1023), "1.00 KiB");
  EXPECT_EQ(show_bytes(999.6 * (1 << 20)), "0.98 GiB");
  EXPECT_EQ(show_seconds(0.9999), "1.00 s");
  EXPECT_EQ(show_seconds(3599.7), "1h 00m");
}

TEST(Secrets, ValuesOfSecretLookingArgumentsAreHidden) {
  for (const Words& command :
       {Words{"--hf-token=hunter2"}, Words{"--password", "hunter2"}, Words{"WANDB_API_KEY=hunter2"},
        Words{"s3://me:hunter2@bucket/data"}, Words{"https://host/x?token=hunter2&page=2"},
        Words{"sh", "-c", "train --secret hunter2; ls"}, Words{R"({"api_key": "hunter2"})"},
        Words{"-H", "Authorization: Bearer hunter2"},
        Words{"env", "OTEL_EXPORTER_OTLP_HEADERS=team=a b,x-id=hunter2"},
        Words{"sh", "-c", "OTEL_EXPORTER_OTLP_METRICS_HEADERS='x-id=a hunter2' train"}}) {
    const std::string shown = show_command(hide_secrets(command));
    EXPECT_EQ(shown.find("hunter2"), std::string::npos) << shown;
  }
}

TEST(Secrets, OrdinaryArgumentsOfTrainingScriptsAreKept) {
  const Words command{"train.py",       "--tokenizer", "gpt2",         "--max-tokens=4096",
                      "--pad_token_id", "0",           "--key-dim=64", "https://host:8080/a@b"};
  EXPECT_EQ(hide_secrets(command), command);
}

TEST(Printable, ControlsAndInvalidBytesBecomeEscapes) {
  EXPECT_EQ(printable("a\x1b[2J\xff\xc2\x9b"
                      "é")
                .find_first_of("\x1b\xff\x9b"),
            std::string::npos);
  EXPECT_EQ(printable("损失 é"), "损失 é");
  EXPECT_EQ(display_width("损失 é"), 6U);
  EXPECT_EQ(shorten("损失损失损失", 8), "损失...");
}

}  // namespace
}  // namespace rv
