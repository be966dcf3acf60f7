#pragma once

#include "os/file.hpp"
#include "outputs/monitoring/options.hpp"

namespace rv::monitoring {

struct Listener {
  // Throws Error.
  static Listener open(const ListenAddress& address);

  Fd socket;
  std::uint16_t port = 0;
};

}  // namespace rv::monitoring
