// The GPU reader alone, for the unit tests.

#include "probes/nvidia/gpu_reader.hpp"

int main() {
  return rv::run_gpu_reader();
}
