#include "outputs/fleet/otlp_pusher.hpp"

#include <algorithm>
#include <chrono>

#include "model/format.hpp"
#include "model/version.hpp"
#include "os/clock.hpp"
#include "os/warn.hpp"
#include "outputs/fleet/options.hpp"
#include "outputs/fleet/otlp_message.hpp"
#include "outputs/gzip.hpp"

namespace rv::fleet {
namespace {

// Early, so that a wrong address is reported while somebody is still watching.
constexpr Nanos kFirstPush = 3 * kSecond;
constexpr Nanos kFirstBackoff = kSecond;
constexpr Nanos kLongestBackoff = 60 * kSecond;

// Between half and all of it. The clock's last digits differ enough between hosts.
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

// The reply's own words are left out, since they may repeat a header.
std::string trouble_with(const HttpReply& reply) {
  if (reply.status == 0) return reply.failure;
  const char* remedy = reply.status == 401 || reply.status == 403
                           ? "; check OTEL_EXPORTER_OTLP_HEADERS"
                       : reply.status == 404 || reply.status / 100 == 3 ? "; check the URL's path"
                                                                        : "";
  if (reply.status / 100 != 2) return format("it answered with status {}{}", reply.status, remedy);
  const std::int64_t rejected = rejected_points(reply.body);
  return rejected > 0 ? format("it rejected {} of the points; its log may say why", rejected) : "";
}

}  // namespace

void OtlpPusher::run() {
  try {
    HttpClient client(with_own_headers(settings_));
    push_until_the_end(client);
    push_the_last(client);
  } catch (const std::exception& error) {
    complain(error.what());
  }
}

void OtlpPusher::publish(Shared snapshot, bool was_reported) {
  const std::scoped_lock lock(mutex_);
  if (was_reported && settings_.sends_deltas) settled_ = snapshot;
  latest_ = std::move(snapshot);
  news_.notify_one();
}

void OtlpPusher::finish(Shared last) {
  const std::scoped_lock lock(mutex_);
  last_ = std::move(last);
  is_finished_ = true;
  news_.notify_one();
}

void OtlpPusher::complain(const std::string& cause) {
  if (has_warned_.exchange(true)) return;
  warn(format("cannot push metrics to {}: {}. The job is not affected.",
              authority_of(settings_.target.url), cause));
}

OtlpPusher::Shared OtlpPusher::await_snapshot(Nanos time) {
  std::unique_lock lock(mutex_);
  news_.wait_for(lock, std::chrono::nanoseconds(time - monotonic_now()),
                 [&] { return is_finished_; });
  news_.wait(lock, [&] { return is_finished_ || (latest_ && latest_ != settled_); });
  return is_finished_ ? nullptr : latest_;
}

void OtlpPusher::push_until_the_end(HttpClient& client) {
  Nanos due = monotonic_now() + std::min(settings_.interval, kFirstPush);
  Nanos backoff = kFirstBackoff;
  Shared pending;
  Nanos pending_since = 0;
  while (const Shared latest = await_snapshot(due)) {
    if (!pending || monotonic_now() - pending_since >= settings_.retry_for) {
      pending = latest;
      pending_since = monotonic_now();
    }
    if (post(client, otlp_request(*pending, *settled_, settings_))) {
      settled_ = std::move(pending);
      pending.reset();
      due = pending_since + settings_.interval;
      backoff = kFirstBackoff;
    } else {
      due = std::max(monotonic_now() + with_jitter(backoff), quiet_until_);
      backoff = std::min(2 * backoff, kLongestBackoff);
    }
  }
}

// The job's exit waits for this, so it is tried once.
void OtlpPusher::push_the_last(HttpClient& client) {
  if (monotonic_now() < quiet_until_) return;
  std::string request;
  // The levels of a short job would otherwise never be sent.
  for (const Shared& snapshot : {latest_, last_}) {
    if (!snapshot || snapshot == settled_) continue;
    request += otlp_request(*snapshot, *settled_, settings_);
    settled_ = snapshot;
  }
  if (!request.empty()) post(client, request);
}

bool OtlpPusher::post(HttpClient& client, const std::string& request) {
  const HttpReply reply = client.post(settings_.compresses ? gzip(request) : request);
  if (const std::string trouble = trouble_with(reply); !trouble.empty()) complain(trouble);
  const bool is_busy = reply.status == 429 || (reply.status >= 502 && reply.status <= 504);
  if (is_busy) quiet_until_ = monotonic_now() + reply.retry_after;
  return !is_busy && !reply.is_transient;
}

}  // namespace rv::fleet
