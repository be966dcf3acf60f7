#include "model/observations/labels.hpp"

#include "model/error.hpp"
#include "model/format.hpp"
#include "model/secrets.hpp"
#include "model/text.hpp"

namespace rv {
namespace {

constexpr std::size_t kLongestLabel = 1000;
constexpr std::size_t kMostTags = 100;

void require_short(std::string_view text, std::string_view what) {
  if (text.size() > kLongestLabel) {
    throw UsageError(
        format("the {} has {} bytes; shorten it to at most {}", what, text.size(), kLongestLabel));
  }
}

}  // namespace

void Labels::set_name(std::string_view text) {
  require_short(text, "name");
  name = text;
}

void Labels::add_tag(std::string_view text) {
  require_short(text, "tag");
  const std::size_t equals = text.find('=');
  const std::string key(trim(text.substr(0, equals)));
  if (equals == std::string_view::npos || key.empty())
    throw UsageError(format("'{}' is not a tag; write it as KEY=VALUE, such as lr=0.01", text));
  if (tags.size() == kMostTags && !tags.contains(key))
    throw UsageError(format("a run has at most {} tags; leave some out", kMostTags));
  // The key may be what shows that the value is a secret, but "key" alone is an ordinary tag.
  const std::string masked =
      hide_secrets_in(format("{}={}", key == "key" ? "tag" : key, text.substr(equals + 1)));
  tags[key] = masked.substr(masked.find('=') + 1);
}

void Labels::update(const Labels& later) {
  // A watch must not replace what the user gave to `record`.
  if (name.empty()) name = later.name;
  for (const auto& [key, value] : later.tags) {
    if (tags.size() < kMostTags) tags.try_emplace(key, value);
  }
  for (const auto& [key, value] : later.setup) setup[key] = value;
}

}  // namespace rv
