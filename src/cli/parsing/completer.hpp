#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cli/parsing/syntax.hpp"

namespace rv {

// What a shell should offer for the word that is being typed. For `--name=value`, it
// completes only the value.
class Completion {
 public:
  explicit Completion(std::string_view typed) : typed_(typed) {}

  // Leaves out a word that does not begin with what was typed.
  void offer(std::string_view word, std::string_view help = "");
  void leave_to_shell(std::string what) { shell_part_ = std::move(what); }

  // What the scripts in cli/shells/ read. The first line is what the shell completes by itself:
  // "nothing", "files", "directories", or "command N" where a job's command takes up the last N
  // words. Each other line is a word, a tab and its description.
  std::string text() const { return shell_part_ + '\n' + offers_; }

 private:
  std::string typed_;
  std::string shell_part_ = "nothing";
  std::string offers_;
};

// `before` holds the words between the command's name and the one that is being typed.
Completion complete(const Syntax& syntax, std::span<const std::string> before,
                    std::string_view typed);

}  // namespace rv
