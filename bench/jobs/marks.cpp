// Prints the nanoseconds that each kind of mark takes, and a clock reading for comparison.

#include <chrono>
#include <cstdio>
#include <ctime>
#include <runvitals/runvitals.hpp>

namespace {

template <class Call>
double nanoseconds(Call call) {
  constexpr int kCalls = 1'000'000;
  call();
  const std::clock_t began = std::clock();
  for (int i = 0; i < kCalls; ++i) call();
  return static_cast<double>(std::clock() - began) * 1e9 / CLOCKS_PER_SEC / kCalls;
}

}  // namespace

int main() {
  std::printf(R"({"step": %f, "phase": %f, "peer": %f})", nanoseconds([] { runvitals::step(); }),
              nanoseconds([] { const runvitals::Phase phase("forward"); }),
              nanoseconds([] { return std::chrono::steady_clock::now(); }));
}
