#include "outputs/monitoring/prometheus/listener.hpp"

#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <cerrno>
#include <memory>

#include "model/error.hpp"
#include "model/format.hpp"

namespace rv::monitoring {
namespace {

Fd listen_at(const addrinfo& address) {
  Fd listener(socket(address.ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const int yes = 1;
  const int no = 0;
  if (!listener) return {};
  setsockopt(listener.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  if (address.ai_family == AF_INET6)
    setsockopt(listener.get(), IPPROTO_IPV6, IPV6_V6ONLY, &no, sizeof no);
  if (bind(listener.get(), address.ai_addr, address.ai_addrlen) != 0 ||
      listen(listener.get(), SOMAXCONN) != 0) {
    listener.close();
  }
  return listener;
}

}  // namespace

Listener Listener::open(const ListenAddress& address) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const std::string service = format("{}", address.port);
  if (const int failure = getaddrinfo(address.host.c_str(), service.c_str(), &hints, &found))
    throw Error(format("{}; give one of this host's addresses", gai_strerror(failure)));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);

  // Of a name's addresses, the one for IPv4 is the one that every client can reach.
  const addrinfo* chosen = found;
  while (chosen != nullptr && chosen->ai_family != AF_INET) chosen = chosen->ai_next;
  Fd listener = listen_at(chosen != nullptr ? *chosen : *found);
  if (!listener) {
    const int error = errno;
    throw Error(format("{}; give {}", error_text(error),
                       error == EADDRINUSE || error == EACCES
                           ? "another port, or use --prometheus-file"
                           : "one of this host's addresses"));
  }
  // Both families keep the port in the same place.
  sockaddr_in6 bound{};
  socklen_t size = sizeof bound;
  getsockname(listener.get(), reinterpret_cast<sockaddr*>(&bound), &size);
  return {std::move(listener), ntohs(bound.sin6_port)};
}

}  // namespace rv::monitoring
