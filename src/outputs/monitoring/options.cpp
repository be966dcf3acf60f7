#include "outputs/monitoring/options.hpp"

#include <algorithm>

#include "model/error.hpp"
#include "model/format.hpp"
#include "model/text.hpp"

namespace rv::monitoring {
namespace {

constexpr std::size_t kNotFound = std::string_view::npos;

bool ends_with_port(std::string_view authority) {
  const std::size_t colon = authority.rfind(':');
  return colon != kNotFound && parse_integer<std::uint16_t>(authority.substr(colon + 1));
}

}  // namespace

std::string ListenAddress::text() const {
  return host.find(':') == kNotFound ? format("{}:{}", host, port) : format("[{}]:{}", host, port);
}

ListenAddress parse_listen_address(std::string_view text) {
  text = trim(text);
  const std::size_t colon = text.rfind(':');
  const auto port = parse_integer<std::uint16_t>(text.substr(colon + 1));
  std::string_view host = text.substr(0, colon == kNotFound ? 0 : colon);
  const bool is_bracketed = host.starts_with('[') && host.ends_with(']');
  if (is_bracketed) host = host.substr(1, host.size() - 2);
  if (!port || host.find_first_of(is_bracketed ? "[]/ " : "[]/ :") != kNotFound) {
    throw UsageError(
        format("'{}' is not [HOST:]PORT; give a port up to 65535, as in 9400, 0.0.0.0:9400 or "
               "[::1]:9400",
               text));
  }
  return {std::string(host.empty() ? "127.0.0.1" : host), *port};
}

bool looks_like_url(std::string_view word) {
  if (word.starts_with('-') || word.find(' ') != kNotFound) return false;
  const std::string_view start = word.substr(0, word.find('/'));
  return word.empty() || (start.ends_with(':') && word.substr(start.size()).starts_with("//")) ||
         ends_with_port(start);
}

std::string parse_http_url(std::string_view text) {
  std::string url(trim(text));
  if (url.find("://") == kNotFound && ends_with_port(url.substr(0, url.find('/'))))
    url.insert(0, "http://");
  const std::string lower = to_lower(url);
  const std::string_view authority = authority_of(url);
  const bool has_port = authority.find(':') != kNotFound && !authority.ends_with(']');
  if (!(lower.starts_with("http://") || lower.starts_with("https://")) || authority.empty() ||
      authority.starts_with(':') || (has_port && !ends_with_port(authority)) ||
      std::ranges::any_of(url, [](unsigned char c) { return c <= ' '; })) {
    throw UsageError("it is not an http:// or https:// URL, such as http://collector:4318");
  }
  return url;
}

std::string_view authority_of(std::string_view url) {
  take_until(url, '/');
  take_until(url, '/');
  url = url.substr(0, url.find_first_of("/?#"));
  return url.substr(url.rfind('@') + 1);
}

}  // namespace rv::monitoring
