#pragma once

#include <array>
#include <string>
#include <string_view>

#include "model/observations/labels.hpp"

namespace rv {

struct SetupName {
  const char* key;
  const char* title;
};

// Every key of Labels::setup, in the order in which outputs give them.
inline constexpr auto kSetupNames = std::to_array<SetupName>({
    {setup_key::kGitCommit, "git commit"},
    {setup_key::kGitDirty, "git tree"},
    {setup_key::kPython, "Python"},
    {setup_key::kPyTorch, "PyTorch"},
    {setup_key::kCuda, "CUDA"},
    {setup_key::kDriver, "driver"},
    {setup_key::kWandbRun, "W&B run"},
    {setup_key::kMlflowRun, "MLflow run"},
});

// A key and its value, for people.
inline std::string setup_title(std::string_view key) {
  for (const SetupName& name : kSetupNames) {
    if (name.key == key) return name.title;
  }
  return std::string(key);
}

inline std::string show_setup(std::string_view key, std::string_view value) {
  constexpr std::size_t kDigitsOfACommit = 7;
  if (key == setup_key::kGitDirty) return value == "true" ? "dirty" : "clean";
  return std::string(key == setup_key::kGitCommit ? value.substr(0, kDigitsOfACommit) : value);
}

}  // namespace rv
