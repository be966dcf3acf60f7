#pragma once

#include <microhttpd.h>

#include <optional>
#include <utility>

#include "model/error.hpp"
#include "model/format.hpp"
#include "os/warn.hpp"
#include "outputs/monitoring/prometheus/exposition.hpp"
#include "outputs/monitoring/prometheus/listener.hpp"
#include "outputs/monitoring/shared_library.hpp"
#include "outputs/monitoring/snapshot.hpp"

namespace rv::monitoring {

// The functions that the server uses. Making one loads the library, and throws Error.
struct Microhttpd {
  SharedLibrary library{{"libmicrohttpd.so.12"}, "libmicrohttpd12", "libmicrohttpd"};
  decltype(&MHD_start_daemon) start = library.find("MHD_start_daemon");
  decltype(&MHD_stop_daemon) stop = library.find("MHD_stop_daemon");
  decltype(&MHD_create_response_from_buffer) make_response =
      library.find("MHD_create_response_from_buffer");
  decltype(&MHD_add_response_header) add_header = library.find("MHD_add_response_header");
  decltype(&MHD_queue_response) queue = library.find("MHD_queue_response");
  decltype(&MHD_destroy_response) release = library.find("MHD_destroy_response");
};

// Serves the latest snapshot at /metrics, from a thread of libmicrohttpd's. A failure is reported
// once.
class MetricsServer {
 public:
  MetricsServer(ListenAddress address, const SnapshotFeed& feed)
      : address_(std::move(address)), feed_(feed) {
    try {
      http_.emplace();
    } catch (const Error& error) {
      warn_once(error.what());
    }
  }
  MetricsServer(const MetricsServer&) = delete;
  MetricsServer& operator=(const MetricsServer&) = delete;
  ~MetricsServer() {
    if (daemon_ != nullptr) http_->stop(daemon_);
  }

  // Does nothing if it is listening already. The feed must have a snapshot.
  void try_to_listen() {
    if (!http_ || daemon_ != nullptr) return;
    try {
      serve(Listener::open(address_));
    } catch (const Error& error) {
      warn_once(error.what());
    }
  }

 private:
  void serve(Listener listener) {
    // Each connection holds one answer at most, so these bound what slow clients can cost.
    constexpr unsigned kMostConnections = 64;
    constexpr unsigned kSecondsOfSilence = 10;
    // Some versions close the socket when they fail and some do not, so it is never closed here.
    daemon_ = http_->start(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, nullptr, nullptr,
                           on_request, this, MHD_OPTION_LISTEN_SOCKET, listener.socket.release(),
                           MHD_OPTION_CONNECTION_LIMIT, kMostConnections,
                           MHD_OPTION_CONNECTION_TIMEOUT, kSecondsOfSilence, MHD_OPTION_END);
    if (daemon_ == nullptr) {
      http_.reset();
      warn_once("libmicrohttpd did not start");
    } else if (std::exchange(address_.port, listener.port) == 0) {
      warn(format("serving http://{}/metrics", address_.text()));
    }
  }

  static MHD_Result on_request(void* self, MHD_Connection* connection, const char* path,
                               const char* method, const char* /*version*/, const char* /*body*/,
                               std::size_t* /*body_size*/, void** /*state*/) {
    try {
      return static_cast<MetricsServer*>(self)->answer(connection, path, method);
    } catch (const std::exception&) {
      return MHD_NO;
    }
  }

  MHD_Result answer(MHD_Connection* connection, std::string_view path, std::string_view method) {
    if (method != "GET" && method != "HEAD")
      return send(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "Use GET.\n");
    if (path != "/metrics" && path != "/metrics/")
      return send(connection, MHD_HTTP_NOT_FOUND, "The metrics are at /metrics.\n");
    return send(connection, MHD_HTTP_OK, exposition(*feed_.state().latest));
  }

  MHD_Result send(MHD_Connection* connection, unsigned status, std::string text) const {
    MHD_Response* response = http_->make_response(text.size(), text.data(), MHD_RESPMEM_MUST_COPY);
    if (response == nullptr) return MHD_NO;
    http_->add_header(response, "Content-Type",
                      status == MHD_HTTP_OK ? kExpositionType : "text/plain");
    if (status == MHD_HTTP_METHOD_NOT_ALLOWED) http_->add_header(response, "Allow", "GET, HEAD");
    const MHD_Result result = http_->queue(connection, status, response);
    http_->release(response);
    return result;
  }

  void warn_once(const char* cause) {
    if (std::exchange(has_warned_, true)) return;
    warn(
        format("cannot serve metrics on {}: {}. The job is not affected.", address_.text(), cause));
  }

  ListenAddress address_;
  const SnapshotFeed& feed_;
  std::optional<Microhttpd> http_;  // Empty if the library is missing or did not start.
  MHD_Daemon* daemon_ = nullptr;
  bool has_warned_ = false;
};

}  // namespace rv::monitoring
