#include <array>

#include "cli/commands/commands.hpp"
#include "model/error.hpp"
#include "model/format.hpp"
#include "model/text.hpp"
#include "outputs/files/output_file.hpp"

namespace rv {
namespace {

struct ShellScript {
  const char* shell;
  const char* text;
};

// The build writes this list from the files in cli/shells/.
constexpr auto kShellScripts = std::to_array<ShellScript>({
#include "shell_scripts.inc"
});

}  // namespace

int completions_command(Arguments& arguments) {
  std::vector<std::string> shells;
  shells.reserve(kShellScripts.size());
  for (const ShellScript& script : kShellScripts) shells.emplace_back(script.shell);
  arguments.suggest_operand(shells);
  arguments.examples(
      "eval \"$(runvitals completions bash)\"    # in ~/.bashrc\n"
      "eval \"$(runvitals completions zsh)\"     # in ~/.zshrc, after compinit\n"
      "runvitals completions fish | source     # in ~/.config/fish/config.fish");
  const std::vector<std::string> operands = arguments.parse(1);
  if (operands.empty()) throw UsageError(format("name a shell: {}", join(shells, ", ")));
  // The operand may be $SHELL, which is a path.
  print(kShellScripts.at(choose(base_name(operands.front()), shells)).text);
  return 0;
}

}  // namespace rv
