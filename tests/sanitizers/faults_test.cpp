#include <gtest/gtest.h>

#include <vector>

#include "model/printable.hpp"

namespace rv {
namespace {

TEST(Sanitizers, AReadPastTheEndInALayerIsFatal) {
  const std::vector<char> text(8, 'a');
  EXPECT_DEATH(display_width({text.data(), text.size() + 1}), "heap-buffer-overflow");
}

TEST(Sanitizers, UndefinedBehaviourIsFatal) {
  volatile int largest = INT32_MAX;
  EXPECT_DEATH(largest = largest + 1, "signed integer overflow");
}

}  // namespace
}  // namespace rv
