// What a launcher and a user give: variables, a command, quantities, and the names of recordings.

#include "model/error.hpp"
#include "model/launch.hpp"
#include "model/printable.hpp"
#include "model/quantities.hpp"
#include "model/text.hpp"
#include "store/attempts.hpp"
#include "support/scratch_folder.hpp"
#include "targets.hpp"

namespace rv::fuzz {
namespace {

void parse_or_refuse(auto parse, std::string_view text) {
  try {
    require(parse(text) >= 0, "a quantity is not negative");
  } catch (const UsageError&) {
    return;
  }
}

bool is_file_name(std::string_view name) {
  return name.size() < 200 && name.find('/') == name.npos && name.find('\0') == name.npos;
}

}  // namespace

// Each line of the input is a file in the run's directory, a variable or a word of the command.
bool launch(std::string_view input) {
  const test::ScratchFolder folder;
  Variables environment;
  std::vector<std::string> command;
  for (std::string_view line : split(input, '\n')) {
    if (line.starts_with("attempt-") && is_file_name(line)) {
      folder.write(std::string(line), "");
    } else if (line.starts_with('$')) {
      const std::string name(take_until(line, '=').substr(1));
      environment[name] = line;
    } else {
      command.emplace_back(line);
      parse_or_refuse(parse_duration, line);
      parse_or_refuse(parse_size, line);
    }
  }
  require(shorten(show_command(command), 80).find('\x1b') == std::string::npos,
          "a command has no escapes");
  rank_in(environment);
  const Launch found = find_launch(environment, command);
  list_attempts(folder.path());
  const RecordingPath next = next_recording(folder.path(), "node7", found);
  require(WriterName::of(next).launch == found.id, "a recording's name gives back its launch");
  return found.is_shared();
}

}  // namespace rv::fuzz
