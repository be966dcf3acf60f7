#include "outputs/fleet/http_client.hpp"

#include <curl/curl.h>

#include <algorithm>
#include <array>

#include "model/error.hpp"
#include "model/format.hpp"
#include "model/text.hpp"
#include "os/clock.hpp"
#include "outputs/fleet/options.hpp"
#include "outputs/fleet/shared_library.hpp"

namespace rv::fleet {
namespace {

bool is_loopback(std::string_view url) {
  const std::string authority = to_lower(authority_of(url)) + ':';
  return authority.starts_with("localhost:") || authority.starts_with("127.") ||
         authority.starts_with("[::1]");
}

bool is_lasting(CURLcode code) {
  constexpr std::array kLasting{CURLE_UNSUPPORTED_PROTOCOL, CURLE_URL_MALFORMAT,
                                CURLE_PEER_FAILED_VERIFICATION, CURLE_SSL_CERTPROBLEM,
                                CURLE_SSL_CACERT_BADFILE};
  return std::ranges::count(kLasting, code) != 0;
}

}  // namespace

struct HttpClient::Curl {
  Curl() {
    const SharedLibrary library({{"libcurl.so.4", "libcurl-gnutls.so.4"}, "libcurl4", "libcurl"});
    library.bind(make_handle, "curl_easy_init");
    library.bind(release_handle, "curl_easy_cleanup");
    library.bind(set_option, "curl_easy_setopt");
    library.bind(perform, "curl_easy_perform");
    library.bind(get_info, "curl_easy_getinfo");
    library.bind(describe, "curl_easy_strerror");
    library.bind(append_to_list, "curl_slist_append");
    library.bind(release_list, "curl_slist_free_all");
    library.bind(parse_date, "curl_getdate");
    handle = make_handle();
    if (handle == nullptr) throw Error("libcurl did not start");
  }
  Curl(const Curl&) = delete;
  Curl& operator=(const Curl&) = delete;
  ~Curl() {
    release_handle(handle);
    release_list(headers);
  }

  template <class Value>
  void set(CURLoption option, Value value) const {
    set_option(handle, option, value);
  }

  static std::size_t take_body(char* bytes, std::size_t /*one*/, std::size_t size, void* curl) {
    constexpr std::size_t kMostKept = 64 << 10;
    std::string& body = static_cast<Curl*>(curl)->reply.body;
    body.append(bytes, std::min(size, kMostKept - body.size()));
    return size;
  }

  static std::size_t take_header(char* bytes, std::size_t /*one*/, std::size_t size, void* curl) {
    std::string_view line(bytes, size);
    if (to_lower(take_until(line, ':')) == "retry-after")
      static_cast<Curl*>(curl)->note_retry_after(std::string(trim(line)));
    return size;
  }

  // It is a number of seconds, or a date.
  void note_retry_after(const std::string& value) {
    constexpr std::int64_t kMostSeconds = 24 * 3600;
    const std::int64_t seconds = parse_integer<std::int64_t>(value).value_or(
        parse_date(value.c_str(), nullptr) - wall_now() / kSecond);
    reply.retry_after = std::clamp<std::int64_t>(seconds, 0, kMostSeconds) * kSecond;
  }

  decltype(&curl_easy_init) make_handle = nullptr;
  decltype(&curl_easy_cleanup) release_handle = nullptr;
  decltype(&curl_easy_setopt) set_option = nullptr;
  decltype(&curl_easy_perform) perform = nullptr;
  decltype(&curl_easy_getinfo) get_info = nullptr;
  decltype(&curl_easy_strerror) describe = nullptr;
  decltype(&curl_slist_append) append_to_list = nullptr;
  decltype(&curl_slist_free_all) release_list = nullptr;
  decltype(&curl_getdate) parse_date = nullptr;

  CURL* handle = nullptr;
  curl_slist* headers = nullptr;
  std::array<char, CURL_ERROR_SIZE> failure{};
  HttpReply reply;
};

HttpClient::HttpClient(const HttpTarget& target) : curl_(std::make_unique<Curl>()) {
  Curl& curl = *curl_;
  // To libcurl, "name:" means no such header, and "name;" an empty one.
  curl.headers = curl.append_to_list(nullptr, "Expect:");
  for (const auto& [name, value] : target.headers) {
    const std::string line = value.empty() ? name + ';' : format("{}: {}", name, value);
    curl.append_to_list(curl.headers, line.c_str());
  }
  curl.set(CURLOPT_HTTPHEADER, curl.headers);
  curl.set(CURLOPT_URL, target.url.c_str());
  curl.set(CURLOPT_NOSIGNAL, 1L);
  curl.set(CURLOPT_TIMEOUT_MS, static_cast<long>(target.timeout / kMillisecond));
  curl.set(CURLOPT_ERRORBUFFER, curl.failure.data());
  curl.set(CURLOPT_WRITEFUNCTION, &Curl::take_body);
  curl.set(CURLOPT_WRITEDATA, &curl);
  curl.set(CURLOPT_HEADERFUNCTION, &Curl::take_header);
  curl.set(CURLOPT_HEADERDATA, &curl);
  if (is_loopback(target.url)) curl.set(CURLOPT_PROXY, "");
  if (!target.certificate.empty()) {
    curl.set(CURLOPT_CAINFO, target.certificate.c_str());
    curl.set(CURLOPT_CAPATH, nullptr);
  }
  if (!target.client_certificate.empty())
    curl.set(CURLOPT_SSLCERT, target.client_certificate.c_str());
  if (!target.client_key.empty()) curl.set(CURLOPT_SSLKEY, target.client_key.c_str());
}

HttpClient::~HttpClient() = default;

HttpReply HttpClient::post(const std::string& body) {
  Curl& curl = *curl_;
  curl.reply = {};
  curl.failure.front() = '\0';
  curl.set(CURLOPT_POSTFIELDSIZE, static_cast<long>(body.size()));
  curl.set(CURLOPT_POSTFIELDS, body.data());
  const CURLcode code = curl.perform(curl.handle);
  if (code != CURLE_OK) {
    return {.failure = curl.failure.front() != '\0' ? curl.failure.data() : curl.describe(code),
            .is_transient = !is_lasting(code)};
  }
  curl.get_info(curl.handle, CURLINFO_RESPONSE_CODE, &curl.reply.status);
  return std::move(curl.reply);
}

}  // namespace rv::fleet
