#pragma once

#include "model/run_listing.hpp"

namespace rv {

// A line for each run. Columns that would say nothing are left out, as is the start if standard
// output is a narrow terminal.
std::string runs_as_text(const std::vector<RunListing>& runs);

// Such as "lr=0.1 seed=2".
std::string show_tags(const Variables& tags);
// Such as "git commit 3fa9c2e, git tree dirty, Python 3.11.7, PyTorch 2.13.0".
std::string show_setup(const Variables& setup);

}  // namespace rv
