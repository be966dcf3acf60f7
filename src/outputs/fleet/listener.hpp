#pragma once

#include "os/file.hpp"
#include "outputs/fleet/options.hpp"

namespace rv::fleet {

struct Listener {
  // Throws Error.
  static Listener open(const ListenAddress& address);

  Fd socket;
  std::uint16_t port = 0;
};

}  // namespace rv::fleet
