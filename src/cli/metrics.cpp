#include "cli/commands.hpp"
#include "outputs/metric_reference.hpp"
#include "outputs/output_file.hpp"

namespace rv {

int metrics_command(Arguments& arguments) {
  arguments.examples("runvitals metrics | grep memory");
  arguments.parse();
  print(metric_reference());
  return 0;
}

}  // namespace rv
