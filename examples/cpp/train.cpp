// Fits a line by gradient descent, and prints what that used.

#include <iostream>
#include <runvitals/runvitals.hpp>
#include <vector>

namespace {

std::vector<double> load_inputs() {
  const runvitals::Phase phase("load");
  std::vector<double> inputs(4'000'000);
  for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i] = static_cast<double>(i % 100) / 100;
  return inputs;
}

double gradient_at(double slope, const std::vector<double>& inputs) {
  const runvitals::Phase phase("gradient");
  double sum = 0;
  for (const double input : inputs) sum += (slope - 3) * input * input;
  return sum / static_cast<double>(inputs.size());
}

}  // namespace

int main() try {
  runvitals::Watch watch({{"interval", "20ms"}});
  const std::vector<double> inputs = load_inputs();
  double slope = 0;
  for (int step = 0; step < 20; ++step) {
    slope -= 2 * gradient_at(slope, inputs);
    runvitals::step();
  }
  std::cout << "slope " << slope << ", holding " << watch.sample()["memory_bytes"] / (1 << 20)
            << " MiB\n";
  watch.stop();
  std::cout << watch.summary().text();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
