#pragma once

#include <string>
#include <vector>

#include "model/time.hpp"
#include "outputs/top/line.hpp"

namespace rv::top {

// Whether standard output is a terminal that can move its cursor.
bool has_screen();

// Describes standard output as it is now.
Screen current_screen();

// Takes over the screen and the keyboard. It gives them back when it is destroyed, and when the
// process is stopped or ended by a signal. There can be only one.
class Terminal {
 public:
  enum class Key { Quit, Up, Down, PageUp, PageDown, Home, End };

  // Throws Error.
  Terminal();
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  ~Terminal();

  // Writes only the rows that changed. False if the terminal has gone.
  bool draw(const std::vector<std::string>& rows);

  // Returns early, perhaps with no key, when the screen has to be drawn again.
  std::vector<Key> wait_for_keys(Nanos deadline);

 private:
  std::vector<std::string> drawn_;
};

}  // namespace rv::top
