#pragma once

#include <stdexcept>

namespace rv {

// A failure whose message is meant for the user: it names the cause and the remedy.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The caller made a mistake, such as an unknown option or a value that cannot be parsed.
class UsageError : public Error {
 public:
  using Error::Error;
};

}  // namespace rv
