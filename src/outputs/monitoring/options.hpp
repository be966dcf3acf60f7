#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace rv::monitoring {

struct ListenAddress {
  std::string host;
  std::uint16_t port = 0;  // 0 for any that is free.

  std::string text() const;
};

struct Options {
  std::optional<ListenAddress> prometheus;
  std::string prometheus_file;      // Empty for none.
  std::optional<std::string> otlp;  // A URL, or empty for the one that the environment gives.

  bool has_any() const { return prometheus || !prometheus_file.empty() || otlp; }
};

// Takes "9400", "node7:9400" or "[::1]:9400". Throws UsageError.
ListenAddress parse_listen_address(std::string_view text);

// Whether the word after --otlp is meant as its value, and not as a command or a process id.
bool looks_like_url(std::string_view word);

// Adds "http://" to HOST:PORT. Throws UsageError, which does not repeat the text, since a URL may
// hold a password.
std::string parse_http_url(std::string_view text);

// A URL's host and port, without credentials.
std::string_view authority_of(std::string_view url);

}  // namespace rv::monitoring
