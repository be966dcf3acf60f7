#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "cli/parsing/syntax.hpp"
#include "model/quantities.hpp"

namespace rv {

// The arguments of one command. It wraps CLI11, so that only one file compiles that large header.
class Arguments {
 public:
  // May throw UsageError, which is reported with the option's name.
  using Handler = std::function<void(const std::string& value)>;
  using IsValue = bool (*)(std::string_view word);

  // Thrown by parse() once it has printed the help that was asked for.
  struct HelpShown {};

  Arguments(const std::string& usage, const std::string& purpose, std::vector<std::string> words);
  ~Arguments();

  // What a command with this usage accepts. The command runs only up to its call of parse().
  static Syntax syntax_of(const std::string& usage, int (*command)(Arguments&));

  // `names` is such as "-o,--output".
  void option(const std::string& names, const std::string& value_name, const std::string& help,
              Handler handle);
  void option(const std::string& names, const std::string& value_name, const std::string& help,
              std::string& value);
  // The next word is its value only if `is_value` says so. Without one, `handle` gets empty text.
  void option_or_flag(const std::string& name, const std::string& value_name,
                      const std::string& help, IsValue is_value, Handler handle);
  // `handle` gets the value's position among `choices`.
  void choice(const std::string& names, const std::string& value_name, const std::string& help,
              const std::vector<std::string>& choices, std::function<void(std::size_t)> handle);
  void flag(const std::string& names, const std::string& help, bool& is_set);
  void examples(const std::string& lines);

  // What shells offer: as items of a comma-separated list for the option that was added last, or
  // as the operand. Values named PATH, FILE, DIR, RUN or PID are completed without these.
  void suggest_items(std::vector<std::string> words);
  void suggest_operand(std::vector<std::string> words);

  // Both throw UsageError. The first returns the words that are not options, at most `most`.
  std::vector<std::string> parse(std::size_t most = 0);
  // Options end at the first other word, or at "--". Returns the rest, untouched.
  std::vector<std::string> parse_until_command();

 private:
  struct Parser;

  std::unique_ptr<Parser> parser_;
  std::vector<std::string> words_;
};

// Throws UsageError.
int parse_positive(std::string_view text, std::string_view what);

}  // namespace rv
