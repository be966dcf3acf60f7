#include "model/secrets.hpp"

#include <algorithm>
#include <initializer_list>

#include "model/text.hpp"

namespace rv {
namespace {

constexpr std::string_view kHidden = "***";
constexpr std::string_view kSpaces = " \t\r\n";
constexpr std::size_t kNowhere = std::string_view::npos;

using Words = std::initializer_list<std::string_view>;

bool is_one_of(std::string_view word, Words words) {
  return std::ranges::find(words, word) != words.end();
}

bool is_upper(char c) {
  return c >= 'A' && c <= 'Z';
}

bool is_lower(char c) {
  return c >= 'a' && c <= 'z';
}

bool is_digit(char c) {
  return c >= '0' && c <= '9';
}

bool is_name_character(char c) {
  return is_upper(c) || is_lower(c) || is_digit(c) || c == '_' || c == '-' || c == '.';
}

// Splits a name into words: "--hfToken_2" gives "hf" and "token".
std::vector<std::string> words_of(std::string_view name) {
  std::vector<std::string> words;
  char previous = '-';
  for (const char c : name) {
    if (is_upper(c) || is_lower(c)) {
      if (!is_lower(previous) ? !is_upper(previous) : is_upper(c)) words.emplace_back();
      words.back() += is_upper(c) ? static_cast<char>(c - 'A' + 'a') : c;
    }
    previous = c;
  }
  return words;
}

bool names_a_secret(std::string_view name) {
  const std::vector<std::string> words = words_of(name);
  if (words.empty()) return false;
  const std::string& last = words.back();
  if (is_one_of(last, {"file", "path", "dir"})) return false;
  const std::string_view before_last =
      words.size() > 1 ? words[words.size() - 2] : std::string_view();
  if (last == "token" &&
      is_one_of(before_last, {"bos", "cls", "eos", "mask", "pad", "per", "sep", "unk"})) {
    return false;
  }
  if (is_one_of(last, {"auth", "authorization", "bearer", "cookie", "credential", "credentials",
                       "creds", "key", "pass", "pat", "pw", "pwd", "sig", "signature"})) {
    return true;
  }
  const auto ends_with_one_of = [](std::string_view word, Words endings) {
    return std::ranges::any_of(endings, [&](auto ending) { return word.ends_with(ending); });
  };
  return ends_with_one_of(last, {"token", "apikey", "accesskey", "secretkey", "privatekey"}) ||
         (before_last == "key" && last == "id") || std::ranges::any_of(words, [&](auto& word) {
           return ends_with_one_of(word, {"secret", "secrets", "password", "passwd", "passphrase"});
         });
}

bool is_known_token(std::string_view word) {
  constexpr std::size_t kShortestRandomPart = 16;
  for (const std::string_view prefix :
       {"hf_", "sk-", "ghp_", "gho_", "ghs_", "github_pat_", "glpat-", "xoxb-", "xoxp-", "AKIA",
        "ASIA", "AIza", "eyJ"}) {
    if (!word.starts_with(prefix)) continue;
    // Tokens contain a long run without separators, unlike names such as hf_model_checkpoint_3.
    std::size_t run = 0;
    for (const char c : word.substr(prefix.size())) {
      run = c == '_' || c == '-' || c == '.' ? 0 : run + 1;
      if (run >= kShortestRandomPart) return true;
    }
  }
  return false;
}

// Copies text from left to right, leaving out what must be hidden.
class Scrubber {
 public:
  explicit Scrubber(std::string_view text) : rest_(text) {}

  std::string run() && {
    while (!rest_.empty()) {
      if (rest_.starts_with("://")) {
        url_credentials();
      } else if (is_name_character(rest_.front())) {
        word();
      } else {
        keep(1);
      }
    }
    return std::move(result_);
  }

 private:
  void keep(std::size_t length) {
    result_ += rest_.substr(0, length);
    rest_.remove_prefix(std::min(length, rest_.size()));
  }

  void hide(std::size_t length) {
    if (length == 0 || rest_.empty()) return;
    result_ += kHidden;
    rest_.remove_prefix(std::min(length, rest_.size()));
  }

  void url_credentials() {
    keep(3);
    const std::string_view url = rest_.substr(0, rest_.find_first_of(kSpaces));
    std::size_t at = url.substr(0, url.find('/')).rfind('@');
    // People paste passwords that hold a slash, as in s3://id:a/b@bucket.
    const std::size_t colon = url.find(':');
    if (at == kNowhere && colon < url.find('/') &&
        url.find_first_not_of("0123456789", colon + 1) != url.find('/')) {
      at = url.find('@');
    }
    if (at != kNowhere) hide(at);
  }

  void word() {
    const bool is_whole_argument = result_.empty();
    const std::string_view name =
        rest_.substr(0, std::ranges::find_if_not(rest_, is_name_character) - rest_.begin());
    if (is_known_token(name)) return hide(name.size());
    keep(name.size());
    // The value of this variable may hold spaces and commas, and any part of it may be secret.
    if (name.starts_with("OTEL_") && name.ends_with("_HEADERS") && rest_.starts_with('=')) {
      keep(1);
      return rest_.starts_with('"') || rest_.starts_with('\'') ? value() : hide(kNowhere);
    }
    if (!names_a_secret(name)) return;

    const std::size_t separator = rest_.find_first_not_of("\"'\\ \t");
    if (separator == kNowhere || rest_.substr(separator).starts_with("://")) return;
    if (rest_[separator] == '=' || rest_[separator] == ':') {
      keep(separator + 1);
      // In the argument "--password=a b" everything after "=" is the value. In the shell script
      // "TOKEN=a python" only the first word is.
      if (is_whole_argument &&
          (name.starts_with('-') || rest_.find_first_of(kSpaces) == kNowhere)) {
        return hide(kNowhere);
      }
      value();
    } else if ((name.starts_with('-') || name == "Bearer") && rest_.starts_with(' ') &&
               !rest_.substr(separator).starts_with("--")) {
      value();
    }
  }

  void value() {
    keep(rest_.find_first_not_of(" \t\\"));
    if (rest_.starts_with('"') || rest_.starts_with('\'')) {
      const char quote = rest_.front();
      keep(1);
      return hide(rest_.find(quote));
    }
    for (const std::string_view scheme : {"Bearer ", "Basic ", "Token ", "token "}) {
      if (rest_.starts_with(scheme)) keep(scheme.size());
    }
    hide(rest_.find_first_of(" \t\r\n&;\"'"));
  }

  std::string_view rest_;
  std::string result_;
};

bool is_secret_option(std::string_view argument) {
  return argument.starts_with('-') && std::ranges::all_of(argument, is_name_character) &&
         names_a_secret(argument);
}

}  // namespace

std::string hide_secrets_in(std::string_view text) {
  return Scrubber(text).run();
}

std::vector<std::string> hide_secrets(const std::vector<std::string>& command) {
  std::vector<std::string> result;
  std::size_t room = kLongestStoredCommand;
  std::string_view previous;
  for (const std::string& argument : command) {
    const bool is_value = is_secret_option(previous) && !argument.starts_with("--");
    previous = argument;
    // A little more text is scrubbed than is kept, so that a secret that crosses the cut is found.
    result.push_back(is_value
                         ? std::string(kHidden)
                         : hide_secrets_in(std::string_view(argument).substr(0, 2 * room + 1024)));
    if (result.back().size() >= room) {
      result.back().resize(room);
      result.back() += "...";
      break;
    }
    room -= result.back().size() + 1;
  }
  return result;
}

}  // namespace rv
