#pragma once

namespace rv {

// From now on, reads that take long show how far they are on standard error, if it is a terminal.
void show_read_progress();

// Erases the line for good, before something else is written to the terminal.
void end_read_progress();

}  // namespace rv
