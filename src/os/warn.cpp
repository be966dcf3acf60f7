#include "os/warn.hpp"

#include <unistd.h>

#include "model/format.hpp"
#include "model/printable.hpp"
#include "os/file.hpp"

namespace rv {

std::string as_warning(std::string_view text) {
  return format("runvitals: {}\n", printable(text));
}

void warn(std::string_view text) {
  write_all(STDERR_FILENO, as_warning(text));
}

}  // namespace rv
