#pragma once

#include "model/run.hpp"

namespace rv {

WriterIdentity own_identity();

// True only where that is certain: the writer ran on this boot of this host, in this pid
// namespace, and no longer does.
bool is_known_gone(const WriterIdentity& writer);

}  // namespace rv
