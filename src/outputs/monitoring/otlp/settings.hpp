#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "model/time.hpp"

namespace rv::monitoring {

// Where requests go, and how.
struct HttpTarget {
  std::string url;
  std::map<std::string, std::string> headers;  // Names are in lower case. Values are secrets.
  Nanos timeout = 10 * kSecond;                // 0 for none.
  // Files; each may be empty.
  std::string certificate;
  std::string client_certificate;
  std::string client_key;
};

struct OtlpSettings {
  bool is_enabled = true;
  HttpTarget target;
  bool compresses = false;
  bool sends_deltas = false;
  Nanos interval = 60 * kSecond;
  Nanos retry_for = 30 * kSecond;
  std::map<std::string, std::string> resource;
  std::vector<std::string> problems;  // Sentences that name variables, but never their values.
};

// Like getenv.
using VariableLookup = std::function<const char*(const char* name)>;

// Reads the OTEL_* variables. `url` is the option's value, and comes first unless it is empty.
OtlpSettings read_otlp_settings(const std::string& url, const VariableLookup& lookup);

}  // namespace rv::monitoring
