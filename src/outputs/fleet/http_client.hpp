#pragma once

#include <memory>
#include <string>

#include "outputs/fleet/otlp_settings.hpp"

namespace rv::fleet {

struct HttpReply {
  long status = 0;  // 0 if there was no answer.
  std::string body;
  Nanos retry_after = 0;
  // Why there was no answer, and whether trying again could help.
  std::string failure;
  bool is_transient = false;
};

// Posts to one URL with libcurl, and keeps the connection. It follows no redirection, which could
// take the headers elsewhere.
class HttpClient {
 public:
  // Throws Error.
  explicit HttpClient(const HttpTarget& target);
  ~HttpClient();

  HttpReply post(const std::string& body);

 private:
  struct Curl;

  std::unique_ptr<Curl> curl_;
};

}  // namespace rv::fleet
