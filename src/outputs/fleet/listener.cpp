#include "outputs/fleet/listener.hpp"

#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <cerrno>
#include <memory>

#include "model/error.hpp"
#include "model/format.hpp"

namespace rv::fleet {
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

std::uint16_t port_of(const Fd& listener) {
  // Both families keep the port in the same place.
  sockaddr_in6 address{};
  socklen_t size = sizeof address;
  getsockname(listener.get(), reinterpret_cast<sockaddr*>(&address), &size);
  return ntohs(address.sin6_port);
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
  const std::uint16_t port = port_of(listener);
  return {std::move(listener), port};
}

}  // namespace rv::fleet
