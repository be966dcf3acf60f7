#include "outputs/fleet/metrics_server.hpp"

#include <microhttpd.h>

#include <mutex>
#include <utility>

#include "model/error.hpp"
#include "model/format.hpp"
#include "os/warn.hpp"
#include "outputs/fleet/exposition.hpp"
#include "outputs/fleet/listener.hpp"
#include "outputs/fleet/shared_library.hpp"

namespace rv::fleet {

class MetricsServer::Daemon {
 public:
  Daemon() {
    const SharedLibrary library({{"libmicrohttpd.so.12"}, "libmicrohttpd12", "libmicrohttpd"});
    library.bind(start_, "MHD_start_daemon");
    library.bind(stop_, "MHD_stop_daemon");
    library.bind(make_response_, "MHD_create_response_from_buffer");
    library.bind(add_header_, "MHD_add_response_header");
    library.bind(queue_response_, "MHD_queue_response");
    library.bind(release_response_, "MHD_destroy_response");
  }
  Daemon(const Daemon&) = delete;
  Daemon& operator=(const Daemon&) = delete;
  ~Daemon() {
    if (is_serving()) stop_(handle_);
  }

  bool is_serving() const { return handle_ != nullptr; }

  void serve(Fd listener) {
    // Each connection holds one answer at most, so these bound what slow clients can cost.
    constexpr unsigned kMostConnections = 64;
    constexpr unsigned kSecondsOfSilence = 10;
    // Some versions close the socket when they fail and some do not, so it is theirs either way.
    handle_ =
        start_(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, nullptr, nullptr, on_request, this,
               MHD_OPTION_LISTEN_SOCKET, listener.release(), MHD_OPTION_CONNECTION_LIMIT,
               kMostConnections, MHD_OPTION_CONNECTION_TIMEOUT, kSecondsOfSilence, MHD_OPTION_END);
    if (!is_serving()) throw Error("libmicrohttpd did not start");
  }

  void publish(std::shared_ptr<const Snapshot> snapshot) {
    const std::scoped_lock lock(mutex_);
    snapshot_ = std::move(snapshot);
  }

 private:
  static MHD_Result on_request(void* daemon, MHD_Connection* connection, const char* path,
                               const char* method, const char* /*version*/, const char* /*body*/,
                               std::size_t* /*body_size*/, void** /*state*/) {
    try {
      return static_cast<Daemon*>(daemon)->answer(connection, path, method);
    } catch (const std::exception&) {
      return MHD_NO;
    }
  }

  MHD_Result answer(MHD_Connection* connection, std::string_view path, std::string_view method) {
    if (method != "GET" && method != "HEAD")
      return send(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "Use GET.\n");
    if (path != "/metrics" && path != "/metrics/")
      return send(connection, MHD_HTTP_NOT_FOUND, "The metrics are at /metrics.\n");
    std::unique_lock lock(mutex_);
    const auto snapshot = snapshot_;
    lock.unlock();
    return send(connection, MHD_HTTP_OK, exposition(*snapshot));
  }

  MHD_Result send(MHD_Connection* connection, unsigned status, std::string text) const {
    MHD_Response* response = make_response_(text.size(), text.data(), MHD_RESPMEM_MUST_COPY);
    if (response == nullptr) return MHD_NO;
    add_header_(response, "Content-Type", status == MHD_HTTP_OK ? kExpositionType : "text/plain");
    if (status == MHD_HTTP_METHOD_NOT_ALLOWED) add_header_(response, "Allow", "GET, HEAD");
    const MHD_Result result = queue_response_(connection, status, response);
    release_response_(response);
    return result;
  }

  decltype(&MHD_start_daemon) start_ = nullptr;
  decltype(&MHD_stop_daemon) stop_ = nullptr;
  decltype(&MHD_create_response_from_buffer) make_response_ = nullptr;
  decltype(&MHD_add_response_header) add_header_ = nullptr;
  decltype(&MHD_queue_response) queue_response_ = nullptr;
  decltype(&MHD_destroy_response) release_response_ = nullptr;
  MHD_Daemon* handle_ = nullptr;
  std::mutex mutex_;
  std::shared_ptr<const Snapshot> snapshot_;
};

MetricsServer::MetricsServer(ListenAddress address) : address_(std::move(address)) {
  try {
    daemon_ = std::make_unique<Daemon>();
  } catch (const Error& error) {
    complain(error.what());
  }
}

MetricsServer::~MetricsServer() = default;

void MetricsServer::publish(std::shared_ptr<const Snapshot> snapshot) {
  if (!daemon_) return;
  daemon_->publish(std::move(snapshot));
  if (daemon_->is_serving()) return;
  bool has_listener = false;
  try {
    Listener listener = Listener::open(address_);
    has_listener = true;
    daemon_->serve(std::move(listener.socket));
    if (std::exchange(address_.port, listener.port) == 0)
      warn(format("serving http://{}/metrics", address_.text()));
  } catch (const Error& error) {
    complain(error.what());
    if (has_listener) daemon_.reset();
  }
}

void MetricsServer::complain(const std::string& cause) {
  if (!std::exchange(has_warned_, true))
    warn(
        format("cannot serve metrics on {}: {}. The job is not affected.", address_.text(), cause));
}

}  // namespace rv::fleet
