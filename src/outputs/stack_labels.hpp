#pragma once

#include <string>

#include "analysis/stack_selection.hpp"

namespace rv {

// Such as "trainer, rank 0" or "python".
std::string kind_of_process(const ThreadIdentity& thread);

// Such as "trainer, rank 0 (pid 71)", or "python (pid 71 on node3)".
std::string process_label(const ThreadIdentity& thread, bool with_host);

// Its name, or its id if it has none.
std::string thread_label(const ThreadIdentity& thread);

// "train.py:12", or the file alone where the line is unknown.
std::string show_place(std::string_view file, int line);

}  // namespace rv
