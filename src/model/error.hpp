#pragma once

#include <stdexcept>

namespace rv {

// A failure whose message is meant for the user: it names the cause and the remedy.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The call itself was wrong: an unknown option, or a value that cannot be understood.
class UsageError : public Error {
 public:
  using Error::Error;
};

}  // namespace rv
