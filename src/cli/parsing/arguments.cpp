#include "cli/parsing/arguments.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <cctype>

#include "model/error.hpp"
#include "model/format.hpp"
#include "model/text.hpp"
#include "outputs/files/output_file.hpp"
#include "outputs/text/layout.hpp"

namespace rv {
namespace {

// Such as "-o, --output FILE" or "    --json", so that the long names line up.
std::string spelling_of(const Syntax::Option& option) {
  const auto names = split(option.names, ',');
  const std::string text =
      format("{:4}{}", names.size() > 1 ? format("{},", names.front()) : "", names.back());
  return option.value.name.empty() ? text : format("{} {}", text, option.value.name);
}

// The name of the first operand: RUN for "summary [OPTIONS] [RUN]".
std::string first_operand(std::string_view usage) {
  take_word(usage);
  std::string_view word = take_word(usage);
  if (word == "[OPTIONS]") word = take_word(usage);
  if (word.starts_with('[')) word.remove_prefix(1);
  return std::string(take_until(word, ']'));
}

}  // namespace

struct Arguments::Parser {
  using Word = std::vector<std::string>::iterator;

  // Thrown to stop a command once it has declared its options.
  struct Described {};

  // The layout is our own, since CLI11's differs between the versions that distributions ship.
  std::string help() const {
    std::size_t width = 0;
    for (const auto& option : syntax.options) width = std::max(width, spelling_of(option).size());
    std::string text = format("Usage: runvitals {}\n\n{}", usage, paragraph("", purpose));
    if (!syntax.options.empty()) text += "\nOptions:\n";
    for (const auto& option : syntax.options)
      text += paragraph(format("  {:{}}  ", spelling_of(option), width), option.help);
    return examples.empty() ? text : format("{}\nExamples:\n{}", text, examples);
  }

  // Adds an option word to `options`, with its value if it has one. Returns the word after those.
  Word take_option(Word word, Word end, std::vector<std::string>& options) const {
    const std::string& option = *word++;
    const std::string name = option.substr(0, option.find('='));
    if (const auto* value = syntax.value_of(name); value != nullptr && value->is_value != nullptr) {
      const bool takes_next = name == option && word != end && value->is_value(*word);
      options.push_back(name);
      options.push_back(takes_next ? *word++
                                   : option.substr(std::min(name.size() + 1, option.size())));
      return word;
    }
    if (name != option && !name.starts_with("--") && syntax.value_after(name) != nullptr) {
      // CLI11 would keep the "=" of -o=x in the value.
      options.insert(options.end(), {name, option.substr(name.size() + 1)});
      return word;
    }
    options.push_back(option);
    if (word == end || syntax.value_after(option) == nullptr) return word;
    if (*word == "--" || (is_option(*word) && std::isdigit((*word)[1]) == 0)) {
      throw UsageError(
          format("{} needs a value, and {} is an option. If that is the value, write {}={}", option,
                 *word, option, *word));
    }
    options.push_back(*word++);
    return word;
  }

  void parse(std::vector<std::string> options) {
    if (only_describes) throw Described();
    std::ranges::reverse(options);
    try {
      app.parse(options);
    } catch (const CLI::CallForHelp&) {
      print(help());
      throw HelpShown();
    } catch (const CLI::ParseError& error) {
      throw UsageError(error.what());
    }
    if (const auto unknown = app.remaining(); !unknown.empty()) {
      throw UsageError(
          format("there is no option {}", unknown.front().substr(0, unknown.front().find('='))));
    }
  }

  std::string usage;
  std::string purpose;
  std::string examples;
  Syntax syntax;
  bool only_describes = false;
  CLI::App app;
};

Arguments::Arguments(const std::string& usage, const std::string& purpose,
                     std::vector<std::string> words)
    : parser_(std::make_unique<Parser>()), words_(std::move(words)) {
  parser_->usage = usage;
  parser_->purpose = purpose;
  parser_->app.allow_extras();
}

Arguments::~Arguments() = default;

Syntax Arguments::syntax_of(const std::string& usage, int (*command)(Arguments&)) {
  Arguments arguments(usage, "", {});
  arguments.parser_->only_describes = true;
  arguments.parser_->syntax.operand.name = first_operand(usage);
  try {
    command(arguments);
  } catch (const Parser::Described&) {
    return arguments.parser_->syntax;
  }
  return {};
}

void Arguments::option(const std::string& names, const std::string& value_name,
                       const std::string& help, Handler handle) {
  const auto handle_each = [name = names.substr(names.find("--")),
                            handle = std::move(handle)](const CLI::results_t& values) {
    try {
      for (const std::string& value : values) handle(value);
    } catch (const UsageError& error) {
      throw UsageError(format("{}: {}", name, error.what()));
    }
    return true;
  };
  parser_->app.add_option(names, CLI::callback_t(handle_each), help)
      ->type_name(value_name)
      ->take_all();
  parser_->syntax.options.push_back({names, help, {value_name}});
}

void Arguments::option(const std::string& names, const std::string& value_name,
                       const std::string& help, std::string& value) {
  option(names, value_name, help, [&value](const std::string& given) {
    if (given.empty()) throw UsageError("its value is empty");
    value = given;
  });
}

void Arguments::option_or_flag(const std::string& name, const std::string& value_name,
                               const std::string& help, IsValue is_value, Handler handle) {
  option(name, format("[{}]", value_name), help, std::move(handle));
  parser_->syntax.options.back().value.is_value = is_value;
}

void Arguments::choice(const std::string& names, const std::string& value_name,
                       const std::string& help, const std::vector<std::string>& choices,
                       std::function<void(std::size_t)> handle) {
  option(names, value_name, help, [choices, handle = std::move(handle)](const std::string& value) {
    handle(choose(value, choices));
  });
  parser_->syntax.options.back().value.suggestions = choices;
}

void Arguments::flag(const std::string& names, const std::string& help, bool& is_set) {
  parser_->app.add_flag_callback(names, [&is_set] { is_set = true; }, help);
  parser_->syntax.options.push_back({names, help});
}

void Arguments::examples(const std::string& lines) {
  for (const std::string_view line : split(lines, '\n'))
    parser_->examples += format("  {}\n", line);
}

void Arguments::suggest_items(std::vector<std::string> words) {
  Syntax::Value& value = parser_->syntax.options.back().value;
  value.suggestions = std::move(words);
  value.is_list = true;
}

void Arguments::suggest_operand(std::vector<std::string> words) {
  parser_->syntax.operand.suggestions = std::move(words);
}

std::vector<std::string> Arguments::parse(std::size_t most) {
  parser_->syntax.most_operands = most;
  std::vector<std::string> options;
  std::vector<std::string> operands;
  for (auto word = words_.begin(); word != words_.end();) {
    if (*word == "--") {
      operands.insert(operands.end(), word + 1, words_.end());
      break;
    }
    if (is_option(*word)) {
      word = parser_->take_option(word, words_.end(), options);
    } else {
      operands.push_back(*word++);
    }
  }
  parser_->parse(std::move(options));
  if (operands.size() > most)
    throw UsageError(format("'{}' is one argument too many", operands[most]));
  return operands;
}

std::vector<std::string> Arguments::parse_until_command() {
  parser_->syntax.ends_with_command = true;
  auto word = words_.begin();
  std::vector<std::string> options;
  while (word != words_.end() && is_option(*word))
    word = parser_->take_option(word, words_.end(), options);
  parser_->parse(std::move(options));
  if (word != words_.end() && *word == "--") ++word;
  return {word, words_.end()};
}

int parse_positive(std::string_view text, std::string_view what) {
  const auto number = parse_integer<int>(trim(text));
  if (!(number > 0)) throw UsageError(format("'{}' is not {}, a whole number above 0", text, what));
  return *number;
}

}  // namespace rv
