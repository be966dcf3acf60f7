#pragma once

#include <curl/curl.h>

#include <array>
#include <string>

#include "outputs/monitoring/otlp/settings.hpp"
#include "outputs/monitoring/shared_library.hpp"

namespace rv::monitoring {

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
  HttpClient(const HttpClient&) = delete;
  HttpClient& operator=(const HttpClient&) = delete;
  ~HttpClient();

  HttpReply post(const std::string& body);

 private:
  static std::size_t take_body(char* bytes, std::size_t one, std::size_t size, void* self);
  static std::size_t take_header(char* bytes, std::size_t one, std::size_t size, void* self);

  SharedLibrary curl_{{"libcurl.so.4", "libcurl-gnutls.so.4"}, "libcurl4", "libcurl"};
  decltype(&curl_easy_init) make_handle_ = curl_.find("curl_easy_init");
  decltype(&curl_easy_cleanup) release_handle_ = curl_.find("curl_easy_cleanup");
  decltype(&curl_easy_setopt) set_option_ = curl_.find("curl_easy_setopt");
  decltype(&curl_easy_perform) perform_ = curl_.find("curl_easy_perform");
  decltype(&curl_easy_getinfo) get_info_ = curl_.find("curl_easy_getinfo");
  decltype(&curl_easy_strerror) describe_ = curl_.find("curl_easy_strerror");
  decltype(&curl_slist_append) append_to_list_ = curl_.find("curl_slist_append");
  decltype(&curl_slist_free_all) release_list_ = curl_.find("curl_slist_free_all");
  decltype(&curl_getdate) parse_date_ = curl_.find("curl_getdate");

  CURL* handle_;
  curl_slist* headers_ = nullptr;
  std::array<char, CURL_ERROR_SIZE> failure_{};
  HttpReply reply_;
};

}  // namespace rv::monitoring
