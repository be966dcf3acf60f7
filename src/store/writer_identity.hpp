#pragma once

#include "model/run.hpp"

namespace rv {

WriterIdentity own_identity();

// True only if it is certain that the writer has exited: it ran on this host, in this boot and this
// pid namespace, and is no longer running.
bool is_known_gone(const WriterIdentity& writer);

}  // namespace rv
