// The GPU reader alone, for the unit tests.

#include "probes/nvidia/reader/gpu_reader.hpp"

int main() {
  return rv::run_gpu_reader();
}
