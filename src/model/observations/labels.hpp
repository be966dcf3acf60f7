#pragma once

#include <string>
#include <string_view>

#include "model/launch.hpp"

namespace rv {

// What tells one run from another. A recording may add to them at any time, such as when its job
// imports PyTorch.
struct Labels {
  std::string name;
  Variables tags;
  Variables setup;  // What the job ran with, by the keys below.

  // Both take the user's text, and throw UsageError if it is past a limit. A tag is KEY=VALUE.
  void set_name(std::string_view text);
  void add_tag(std::string_view text);

  // Takes the setup of `later`, and its name and tags where this has none.
  void update(const Labels& later);

  static void each_field(auto& self, auto&& field) {
    field(1, self.name);
    field(2, self.tags);
    field(3, self.setup);
  }
  bool operator==(const Labels&) const = default;
};

// The keys of Labels::setup. They are stored in recordings, and are keys of the JSON.
namespace setup_key {
inline constexpr const char* kGitCommit = "git_commit";
inline constexpr const char* kGitDirty = "git_dirty";  // "true" or "false".
inline constexpr const char* kPython = "python";
inline constexpr const char* kPyTorch = "pytorch";
inline constexpr const char* kCuda = "cuda";
inline constexpr const char* kDriver = "driver";
inline constexpr const char* kWandbRun = "wandb_run_id";
inline constexpr const char* kMlflowRun = "mlflow_run_id";
}  // namespace setup_key

}  // namespace rv
