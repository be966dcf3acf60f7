#include "outputs/monitoring/otlp/http_client.hpp"

#include <algorithm>

#include "model/error.hpp"
#include "model/format.hpp"
#include "model/text.hpp"
#include "os/clock.hpp"
#include "outputs/monitoring/options.hpp"

namespace rv::monitoring {
namespace {

bool is_loopback(std::string_view url) {
  const std::string authority = to_lower(authority_of(url)) + ':';
  return authority.starts_with("localhost:") || authority.starts_with("127.") ||
         authority.starts_with("[::1]");
}

bool is_permanent(CURLcode code) {
  constexpr std::array kPermanent{CURLE_UNSUPPORTED_PROTOCOL, CURLE_URL_MALFORMAT,
                                  CURLE_PEER_FAILED_VERIFICATION, CURLE_SSL_CERTPROBLEM,
                                  CURLE_SSL_CACERT_BADFILE};
  return std::ranges::count(kPermanent, code) != 0;
}

}  // namespace

HttpClient::HttpClient(const HttpTarget& target) : handle_(make_handle_()) {
  if (handle_ == nullptr) throw Error("libcurl did not start");
  // To libcurl, "name:" means no such header, and "name;" an empty one.
  headers_ = append_to_list_(nullptr, "Expect:");
  for (const auto& [name, value] : target.headers) {
    const std::string line = value.empty() ? name + ';' : format("{}: {}", name, value);
    append_to_list_(headers_, line.c_str());
  }
  set_option_(handle_, CURLOPT_HTTPHEADER, headers_);
  set_option_(handle_, CURLOPT_URL, target.url.c_str());
  set_option_(handle_, CURLOPT_NOSIGNAL, 1L);
  set_option_(handle_, CURLOPT_TIMEOUT_MS, static_cast<long>(target.timeout / kMillisecond));
  set_option_(handle_, CURLOPT_ERRORBUFFER, failure_.data());
  set_option_(handle_, CURLOPT_WRITEFUNCTION, &take_body);
  set_option_(handle_, CURLOPT_WRITEDATA, this);
  set_option_(handle_, CURLOPT_HEADERFUNCTION, &take_header);
  set_option_(handle_, CURLOPT_HEADERDATA, this);
  if (is_loopback(target.url)) set_option_(handle_, CURLOPT_PROXY, "");
  if (!target.certificate.empty()) {
    set_option_(handle_, CURLOPT_CAINFO, target.certificate.c_str());
    set_option_(handle_, CURLOPT_CAPATH, nullptr);
  }
  if (!target.client_certificate.empty())
    set_option_(handle_, CURLOPT_SSLCERT, target.client_certificate.c_str());
  if (!target.client_key.empty()) set_option_(handle_, CURLOPT_SSLKEY, target.client_key.c_str());
}

HttpClient::~HttpClient() {
  release_handle_(handle_);
  release_list_(headers_);
}

HttpReply HttpClient::post(const std::string& body) {
  reply_ = {};
  failure_.front() = '\0';
  set_option_(handle_, CURLOPT_POSTFIELDSIZE, static_cast<long>(body.size()));
  set_option_(handle_, CURLOPT_POSTFIELDS, body.data());
  const CURLcode code = perform_(handle_);
  if (code != CURLE_OK) {
    return {.failure = failure_.front() != '\0' ? failure_.data() : describe_(code),
            .is_transient = !is_permanent(code)};
  }
  get_info_(handle_, CURLINFO_RESPONSE_CODE, &reply_.status);
  return std::move(reply_);
}

std::size_t HttpClient::take_body(char* bytes, std::size_t /*one*/, std::size_t size, void* self) {
  constexpr std::size_t kMostKept = 64 << 10;
  std::string& body = static_cast<HttpClient*>(self)->reply_.body;
  body.append(bytes, std::min(size, kMostKept - body.size()));
  return size;
}

std::size_t HttpClient::take_header(char* bytes, std::size_t /*one*/, std::size_t size,
                                    void* self) {
  constexpr std::int64_t kMostSeconds = 24 * 3600;
  HttpClient& client = *static_cast<HttpClient*>(self);
  std::string_view line(bytes, size);
  if (to_lower(take_until(line, ':')) != "retry-after") return size;
  // It is a number of seconds, or a date.
  const std::string value(trim(line));
  const std::int64_t seconds = parse_integer<std::int64_t>(value).value_or(
      client.parse_date_(value.c_str(), nullptr) - wall_now() / kSecond);
  client.reply_.retry_after = std::clamp<std::int64_t>(seconds, 0, kMostSeconds) * kSecond;
  return size;
}

}  // namespace rv::monitoring
