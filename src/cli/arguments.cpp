#include "cli/arguments.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <map>

#include "model/error.hpp"
#include "model/format.hpp"
#include "model/text.hpp"
#include "outputs/output_file.hpp"
#include "outputs/text_layout.hpp"

namespace rv {

struct Arguments::Parser {
  using Word = std::vector<std::string>::iterator;

  struct Described {};

  struct Entry {
    std::string spelling;
    std::string help;
  };

  // The layout is our own, since CLI11's differs between the versions that distributions ship.
  std::string help() const {
    std::size_t width = 0;
    for (const Entry& entry : entries) width = std::max(width, entry.spelling.size());
    std::string text = format("Usage: runvitals {}\n\n{}", usage, paragraph("", purpose));
    if (!entries.empty()) text += "\nOptions:\n";
    for (const Entry& entry : entries) {
      text += paragraph(format("  {:{}}  ", entry.spelling, width), entry.help);
    }
    return examples.empty() ? text : format("{}\nExamples:\n{}", text, examples);
  }

  void list(std::string names, const std::string& value_name, const std::string& help) {
    syntax.options.push_back({names, help, {value_name}});
    const std::size_t comma = names.find(',');
    names.insert(comma == std::string::npos ? 0 : comma + 1,
                 comma == std::string::npos ? "    " : " ");
    entries.push_back({value_name.empty() ? names : format("{} {}", names, value_name), help});
  }

  // Whether an option word, such as --output or -qo, is followed by a word that is its value.
  bool takes_next_word(const std::string& word) const {
    const auto takes_value = [&](const std::string& name) {
      const CLI::Option* option = app.get_option_no_throw(name);
      return option != nullptr && option->get_items_expected_max() > 0;
    };
    if (word.starts_with("--")) return takes_value(word);
    for (std::size_t i = 1; i < word.size(); ++i) {
      if (takes_value({'-', word[i]})) return i + 1 == word.size();
    }
    return false;
  }

  // Adds an option word to `options`, with its value if it has one. Returns the word after those.
  Word take_option(Word word, Word end, std::vector<std::string>& options) const {
    const std::string& option = *word++;
    const std::string name = option.substr(0, option.find('='));
    if (const auto optional = optional_values.find(name); optional != optional_values.end()) {
      const bool takes_next = name == option && word != end && optional->second(*word);
      options.push_back(name);
      options.push_back(takes_next ? *word++
                                   : option.substr(std::min(name.size() + 1, option.size())));
      return word;
    }
    options.push_back(option);
    if (word != end && takes_next_word(option)) options.push_back(*word++);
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
  std::vector<Entry> entries;
  std::map<std::string, IsValue> optional_values;
  Syntax syntax;
  bool only_describes = false;
  CLI::App app;
};

namespace {

bool is_option(const std::string& word) {
  return word.size() > 1 && word.starts_with('-') && word != "--";
}

// RUN, of "summary [OPTIONS] [RUN]".
std::string first_operand(std::string_view usage) {
  take_word(usage);
  std::string_view word = take_word(usage);
  if (word == "[OPTIONS]") word = take_word(usage);
  if (word.starts_with('[')) word.remove_prefix(1);
  return std::string(take_until(word, ']'));
}

}  // namespace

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
                       const std::string& help, Take take) {
  const auto take_each = [name = names.substr(names.find("--")),
                          take = std::move(take)](const CLI::results_t& values) {
    try {
      for (const std::string& value : values) take(value);
    } catch (const UsageError& error) {
      throw UsageError(format("{}: {}", name, error.what()));
    }
    return true;
  };
  parser_->app.add_option(names, CLI::callback_t(take_each), help)
      ->type_name(value_name)
      ->take_all();
  parser_->list(names, value_name, help);
}

void Arguments::option(const std::string& names, const std::string& value_name,
                       const std::string& help, std::string& value) {
  option(names, value_name, help, [&value](const std::string& given) {
    if (given.empty()) throw UsageError("its value is empty");
    value = given;
  });
}

void Arguments::option_or_flag(const std::string& name, const std::string& value_name,
                               const std::string& help, IsValue is_value, Take take) {
  option(name, format("[{}]", value_name), help, std::move(take));
  parser_->optional_values[name] = is_value;
  parser_->syntax.options.back().value.is_value = is_value;
}

void Arguments::choice(const std::string& names, const std::string& value_name,
                       const std::string& help, const std::vector<std::string>& choices,
                       std::function<void(std::size_t)> take) {
  option(names, value_name, help, [choices, take = std::move(take)](const std::string& value) {
    take(choose(value, choices));
  });
  parser_->syntax.options.back().value.suggestions = choices;
}

void Arguments::flag(const std::string& names, const std::string& help, bool& is_set) {
  parser_->app.add_flag_callback(names, [&is_set] { is_set = true; }, help);
  parser_->list(names, "", help);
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
  std::vector<std::string> others;
  for (auto word = words_.begin(); word != words_.end();) {
    if (*word == "--") {
      others.insert(others.end(), word + 1, words_.end());
      break;
    }
    if (is_option(*word)) {
      word = parser_->take_option(word, words_.end(), options);
    } else {
      others.push_back(*word++);
    }
  }
  parser_->parse(std::move(options));
  if (others.size() > most) throw UsageError(format("'{}' is one argument too many", others[most]));
  return others;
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

std::size_t choose(std::string_view value, const std::vector<std::string>& choices) {
  const auto found = std::ranges::find(choices, to_lower(trim(value)));
  if (found == choices.end()) {
    throw UsageError(format("'{}' is not one of {}", value, join(choices, ", ")));
  }
  return found - choices.begin();
}

int parse_positive(std::string_view text, std::string_view what) {
  const auto number = parse_integer<int>(trim(text));
  if (!(number > 0)) throw UsageError(format("'{}' is not {}, a whole number above 0", text, what));
  return *number;
}

}  // namespace rv
