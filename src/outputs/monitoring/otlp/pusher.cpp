#include "outputs/monitoring/otlp/pusher.hpp"

#include <algorithm>

#include "model/format.hpp"
#include "model/version.hpp"
#include "os/clock.hpp"
#include "os/warn.hpp"
#include "outputs/files/gzip.hpp"
#include "outputs/monitoring/options.hpp"
#include "outputs/monitoring/otlp/message.hpp"

namespace rv::monitoring {
namespace {

// The first push is early, so that a wrong address is reported while somebody is still watching.
constexpr Nanos kFirstPush = 3 * kSecond;
constexpr Nanos kFirstBackoff = kSecond;
constexpr Nanos kLongestBackoff = 60 * kSecond;

// Returns between half and all of the backoff. The clock's last digits differ enough between hosts.
Nanos with_jitter(Nanos backoff) {
  constexpr Nanos kSteps = 1009;
  return backoff / 2 + backoff / 2 / kSteps * (monotonic_now() % kSteps);
}

HttpTarget with_own_headers(const OtlpSettings& settings) {
  HttpTarget target = settings.target;
  target.headers.try_emplace("user-agent", format("runvitals/{} (OTLP exporter; C++)", kVersion));
  target.headers["content-type"] = "application/x-protobuf";
  if (settings.compresses) target.headers["content-encoding"] = "gzip";
  return target;
}

// libcurl's words for the two usual mistakes in a collector's address do not name them.
std::string explain_failed_connection(const std::string& failure) {
  if (failure.find("HTTP/0.9") != std::string::npos)
    return "that port may be for gRPC; use the collector's HTTP port, which is usually 4318";
  if (failure.find("wrong version number") != std::string::npos)
    return "that port does not use TLS; begin the address with http://";
  return failure;
}

// Empty for a success. The reply's body is left out, since it may repeat a secret header.
std::string failure_of(const HttpReply& reply) {
  if (reply.status == 0) return explain_failed_connection(reply.failure);
  const char* remedy = reply.status == 401 || reply.status == 403
                           ? "; check OTEL_EXPORTER_OTLP_HEADERS"
                       : reply.status == 404 || reply.status / 100 == 3 ? "; check the URL's path"
                                                                        : "";
  if (reply.status / 100 != 2) return format("it answered with status {}{}", reply.status, remedy);
  const std::int64_t rejected = rejected_points(reply.body);
  return rejected > 0 ? format("it rejected {} of the points; its log may say why", rejected) : "";
}

}  // namespace

void OtlpPusher::run(const SnapshotFeed& feed) {
  try {
    HttpClient client(with_own_headers(settings_));
    if (is_takeover_ && settings_.sends_deltas) {
      feed.await_new(nullptr);
      if (SharedSnapshot first = feed.state().first) sent_ = std::move(first);
    }
    push_until_closed(client, feed);
    push_last(client, feed.state());
  } catch (const std::exception& error) {
    warn_once(error.what());
  }
}

void OtlpPusher::warn_once(const std::string& cause) {
  constexpr std::size_t kMostWarnings = 16;
  // Counts that differ do not make a new cause.
  const std::string kind = cause.starts_with("it rejected") ? "it rejected" : cause;
  {
    const std::scoped_lock lock(warned_mutex_);
    if (warned_.size() >= kMostWarnings || !warned_.insert(kind).second) return;
  }
  warn(format("cannot push metrics to {}: {}. The job is not affected.",
              authority_of(settings_.target.url), cause));
}

void OtlpPusher::push_until_closed(HttpClient& client, const SnapshotFeed& feed) {
  Nanos due = monotonic_now() + std::min(settings_.interval, kFirstPush);
  Nanos backoff = kFirstBackoff;
  SharedSnapshot pending;
  Nanos pending_since = 0;
  while (const SharedSnapshot latest = feed.await_new(sent_, due)) {
    if (!pending || monotonic_now() - pending_since >= settings_.retry_for) {
      pending = latest;
      pending_since = monotonic_now();
    }
    if (post(client, otlp_request(*pending, *sent_, settings_))) {
      sent_ = std::move(pending);
      pending.reset();
      due = pending_since + settings_.interval;
      backoff = kFirstBackoff;
    } else {
      due = std::max(monotonic_now() + with_jitter(backoff), retry_after_);
      backoff = std::min(2 * backoff, kLongestBackoff);
    }
  }
}

// The job's exit waits for this, so it is tried once.
void OtlpPusher::push_last(HttpClient& client, const SnapshotFeed::State& snapshots) {
  if (monotonic_now() < retry_after_) return;
  std::string request;
  // The last snapshot has no gauges, so a short job's would never be sent without the one before.
  for (const SharedSnapshot& snapshot : {snapshots.latest, snapshots.last}) {
    if (!snapshot || snapshot == sent_) continue;
    request += otlp_request(*snapshot, *sent_, settings_);
    sent_ = snapshot;
  }
  if (!request.empty()) post(client, request);
}

bool OtlpPusher::post(HttpClient& client, const std::string& request) {
  const HttpReply reply = client.post(settings_.compresses ? gzip(request) : request);
  if (const std::string failure = failure_of(reply); !failure.empty()) warn_once(failure);
  const bool is_busy = reply.status == 429 || (reply.status >= 502 && reply.status <= 504);
  if (is_busy) retry_after_ = monotonic_now() + reply.retry_after;
  return !is_busy && !reply.is_transient;
}

}  // namespace rv::monitoring
