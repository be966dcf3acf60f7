#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace rv {

enum class Severity { Info, Warning, Critical };

inline constexpr std::array kSeverityNames{"info", "warning", "critical"};

inline const char* name_of(Severity severity) {
  return kSeverityNames.at(static_cast<std::size_t>(severity));
}

// The figures behind a finding, by name.
struct Evidence {
  using Value = std::variant<bool, std::int64_t, double, std::string, std::vector<Evidence>>;

  // An empty value is left out.
  template <class Kind>
  void set(const char* key, const std::optional<Kind>& value) {
    if (value) set(key, *value);
  }
  template <class Kind>
  void set(const char* key, const Kind& value) {
    if constexpr (std::is_same_v<Kind, int> || std::is_same_v<Kind, std::size_t>) {
      entries.emplace_back(key, static_cast<std::int64_t>(value));
    } else {
      entries.emplace_back(key, value);
    }
  }

  // Returns null if the key is absent, or its value has another type.
  template <class Kind>
  const Kind* find(std::string_view key) const {
    for (const auto& [name, value] : entries) {
      if (name == key) return std::get_if<Kind>(&value);
    }
    return nullptr;
  }

  std::vector<std::pair<std::string, Value>> entries;
};

// A finding in words, as every output shows it. docs/findings.md lists them.
struct Finding {
  std::string id;
  Severity severity = Severity::Warning;
  std::string message;  // Both are whole sentences, with names from the job in `backquotes`.
  std::string advice;
  double start_seconds = 0;  // From the start of the attempt.
  double end_seconds = 0;
  bool active = true;  // False once the condition has passed.
  // Its "stack" is a list of {function, file, line}, outermost first.
  Evidence evidence;
};

}  // namespace rv
