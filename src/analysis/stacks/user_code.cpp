#include "analysis/stacks/user_code.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "analysis/stacks/python_paths.hpp"
#include "model/format.hpp"
#include "model/stack_lines.hpp"

namespace rv {
namespace {

// Packages that are launched to run or to serve somebody else's code.
constexpr auto kRunnerPackages = std::to_array<std::string_view>(
    {"torch",    "accelerate", "deepspeed", "ray",         "mpi4py",
     "submitit", "joblib",     "wandb",     "pytest",      "_pytest",
     "coverage", "debugpy",    "IPython",   "ipykernel",   "ipykernel_launcher",
     "uvicorn",  "gunicorn",   "hypercorn", "daphne",      "granian",
     "waitress", "flask",      "fastapi",   "fastapi_cli", "streamlit",
     "celery"});

// A command's stub may call one of these, which then calls the package that was launched.
constexpr auto kCommandLinePackages =
    std::to_array<std::string_view>({"click", "rich_click", "typer", "fire", "absl", "hydra"});

// Interactive prompts and notebook cells. Jupyter's cells have ordinary paths.
constexpr auto kPrompts = std::to_array<std::string_view>(
    {"<stdin", "<console>", "<python-input-", "<ipython-input-", "<command-"});

// Code that libraries write or download.
constexpr auto kCaches =
    std::to_array<std::string_view>({"/torchinductor_", "/.triton/", "/__autograph_generated_",
                                     "/torch/hub/", "/transformers_modules/"});

constexpr std::string_view kCommandString = "<string>";

bool has_substring(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

// Python 3.11 and later put the class before a method's name.
std::string_view last_name(std::string_view name) {
  return name.substr(name.rfind('.') + 1);
}

bool is_import(const Function& function) {
  return function.file.starts_with("<frozen importlib");
}

bool is_runpy(const Function& function) {
  return function.file == "<frozen runpy>" || import_path(function.file) == "runpy.py";
}

bool is_child_bootstrap(const Function& function) {
  return function.name.ends_with("_bootstrap") &&
         (function.file.ends_with("multiprocessing/process.py") ||
          function.file.ends_with("multiprocess/process.py"));
}

// "<string>" code in a stack with one of these is not the user's: `multiprocessing` starts its
// children with `python -c`, and `site` runs .pth files as strings.
bool runs_internal_strings(const Function& function) {
  const std::string_view path = import_path(function.file);
  return path == "<frozen site>" || path == "site.py" ||
         (path.starts_with("multiprocessing/") &&
          (function.name == "spawn_main" || function.name == "main"));
}

// Private helpers and decorators' wrappers say little about what was called.
bool is_helper_or_wrapper(const Function& function) {
  const std::string_view name = last_name(function.name);
  return has_substring(function.name, "<") || name == "wrapper" || name == "decorate_context" ||
         (name.starts_with('_') && !name.ends_with("__"));
}

// pip writes a stub in PREFIX/bin for each command of a package in PREFIX/lib.
bool is_stub_for(std::string_view script, std::string_view file) {
  const std::size_t bin = script.rfind("/bin/");
  return bin != std::string_view::npos && script.find('/', bin + 5) == std::string_view::npos &&
         file.starts_with(format("{}/lib", script.substr(0, bin)));
}

struct Launches {
  std::set<std::string_view> packages;
  std::set<std::string_view> stubs;
};

// Finds the packages that were run as programs. Their stacks begin with one of the package's
// scripts, with `python -m`, or with a stub.
Launches find_launches(const StackTable& table) {
  Launches found;
  // Each stack's outermost function, if all its other frames only pass the call on.
  std::vector<const Function*> starts(table.stack_count() + 1);
  for (StackId stack = 1; stack <= table.stack_count(); ++stack) {
    const Frame& frame = table.frame(stack);
    const Function* start = starts[frame.caller];
    if (frame.caller != kEmptyStack && start == nullptr) continue;
    const Function& function = table.function(frame.function);
    if (!path_in_packages(function.file)) {
      if (start == nullptr) starts[stack] = &function;
      if (start != nullptr && (is_runpy(function) || is_import(function))) starts[stack] = start;
    } else if (start != nullptr && is_stub_for(start->file, function.file)) {
      found.stubs.insert(start->file);
      if (std::ranges::count(kCommandLinePackages, package_of(function.file)) != 0) {
        starts[stack] = start;
      } else {
        found.packages.insert(package_of(function.file));
      }
    } else if (function.name == "<module>" && (start == nullptr || is_runpy(*start))) {
      found.packages.insert(package_of(function.file));
    }
  }
  for (const std::string_view runner : kRunnerPackages) found.packages.erase(runner);
  return found;
}

}  // namespace

UserCode::UserCode(const StackTable& table) : table_(table) {
  const Launches launches = find_launches(table);
  origins_.reserve(table.function_count());
  for (FunctionId id = 0; id < table.function_count(); ++id) {
    const Function& function = table.function(id);
    Origin origin = origin_of(function);
    if (launches.stubs.contains(function.file)) origin = Origin::Interpreter;
    if (origin == Origin::Package && launches.packages.contains(package_of(function.file)))
      origin = Origin::Launched;
    origins_.push_back(origin);
  }
}

UserCode::Origin UserCode::origin_of(const Function& function) {
  const std::string_view file = function.file;
  if (function.language != Language::Python || file.empty()) return Origin::Interpreter;
  if (file == kCommandString) {
    // dataclasses compiles its methods from strings too.
    return function.name.starts_with("__create_fn__") ? Origin::Interpreter : Origin::Launched;
  }
  if (file.starts_with('<')) {
    const auto is_from = [&](std::string_view prompt) { return file.starts_with(prompt); };
    return std::ranges::any_of(kPrompts, is_from) ? Origin::User : Origin::Interpreter;
  }
  const auto is_in = [&](std::string_view cache) { return has_substring(file, cache); };
  if (path_in_packages(file) || std::ranges::any_of(kCaches, is_in)) return Origin::Package;
  return path_in_standard_library(file) ? Origin::Interpreter : Origin::User;
}

UserCode::Attribution UserCode::attribute(StackId stack) const {
  if (stack >= attributions_.size()) attributions_.resize(table_.stack_count() + 1);
  if (attributions_[stack].stack == kEmptyStack) attributions_[stack] = find_attribution(stack);
  return attributions_[stack];
}

UserCode::Attribution UserCode::find_attribution(StackId stack) const {
  Attribution best{stack};
  Attribution best_of_files{stack};
  for (; stack != kEmptyStack; stack = table_.frame(stack).caller) {
    const FunctionId id = table_.frame(stack).function;
    const Function& function = table_.function(id);
    const Origin origin = id < origins_.size() ? origins_[id] : origin_of(function);
    if (origin == Origin::User) return {stack, origin};
    if (is_child_bootstrap(function)) break;
    if (origin == Origin::Interpreter && runs_internal_strings(function)) return best_of_files;
    if (origin > best.origin) best = {stack, origin};
    if (origin > best_of_files.origin && function.file != kCommandString)
      best_of_files = {stack, origin};
  }
  return best;
}

StackId UserCode::innermost(StackId stack) const {
  const Attribution attribution = attribute(stack);
  return attribution.origin >= Origin::Launched ? attribution.stack : kEmptyStack;
}

StackId UserCode::responsible(StackId stack) const {
  return attribute(stack).stack;
}

std::string UserCode::call_below(StackId caller, StackId stack) const {
  if (stack == caller) return std::string(call_in_words(table_, stack));
  std::vector<const Function*> calls;
  for (; stack != caller && stack != kEmptyStack; stack = table_.frame(stack).caller)
    calls.push_back(&table_.function_at(stack));
  if (calls.empty()) return "";
  std::ranges::reverse(calls);
  if (is_import(*calls.front())) {
    const auto module =
        std::ranges::find_if(calls, [](const Function* one) { return one->name == "<module>"; });
    const std::string_view package = module == calls.end() ? "" : package_of((*module)->file);
    return package.empty() ? "import" : format("import {}", package);
  }
  const auto meaningful =
      std::ranges::find_if(calls, [](const Function* one) { return !is_helper_or_wrapper(*one); });
  const Function& call = **(meaningful == calls.end() ? calls.begin() : meaningful);
  const std::string_view package = package_of(call.file);
  if (package.empty() || has_substring(call.name, ".")) return call.name;
  return format("{}.{}", package, call.name);
}

StackId UserCode::inherited(StackId stack) const {
  for (StackId next = inherited_.size(); next <= stack; ++next) {
    const StackId caller = table_.frame(next).caller;
    inherited_.push_back(is_child_bootstrap(table_.function_at(next)) ? caller
                                                                      : inherited_[caller]);
  }
  return inherited_[stack];
}

}  // namespace rv
