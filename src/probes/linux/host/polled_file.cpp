#include "probes/linux/host/polled_file.hpp"

#include <cstdint>

#include "model/text.hpp"

namespace rv {

std::string_view PolledFile::read(std::string& buffer, std::string_view last_wanted) {
  constexpr int kReadingsBetweenRetries = 9;
  if (!file_) {
    if (path_.empty() || readings_until_retry_-- > 0) return {};
    readings_until_retry_ = kReadingsBetweenRetries;
    file_ = open_to_read(path_);
    if (!file_) return {};
  }
  return read_all(file_, buffer, last_wanted).value_or(std::string_view());
}

std::optional<double> parse_count(std::string_view text) {
  const auto count = parse_integer<std::uint64_t>(trim(text));
  if (!count) return std::nullopt;
  return static_cast<double>(*count);
}

std::optional<double> keyed_count(std::string_view text, std::string_view key) {
  for (auto at = text.find(key); at != std::string_view::npos; at = text.find(key, at + 1)) {
    std::string_view rest = text.substr(at + key.size());
    if ((at > 0 && text[at - 1] != '\n') || !rest.starts_with(' ')) continue;
    rest = take_until(rest, '\n');
    return parse_count(take_word(rest));
  }
  return std::nullopt;
}

std::optional<double> parse_stalled_seconds(std::string_view text) {
  constexpr std::string_view kTotal = " total=";
  const std::string_view line = take_until(text, '\n');
  const auto at = line.find(kTotal);
  if (!line.starts_with("some ") || at == std::string_view::npos) return std::nullopt;
  const auto microseconds = parse_count(line.substr(at + kTotal.size()));
  if (!microseconds) return std::nullopt;
  return *microseconds / 1e6;
}

}  // namespace rv
