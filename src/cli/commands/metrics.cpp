#include "cli/commands/commands.hpp"
#include "outputs/files/output_file.hpp"
#include "outputs/text/pages.hpp"

namespace rv {

int metrics_command(Arguments& arguments) {
  arguments.examples("runvitals metrics | grep memory");
  arguments.parse();
  print(metric_reference());
  return 0;
}

}  // namespace rv
