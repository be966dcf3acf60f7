#pragma once

#include <string>
#include <vector>

namespace rv::fleet {

// A library that is loaded only when an option needs it, and then stays.
class SharedLibrary {
 public:
  struct Wanted {
    std::vector<std::string> file_names;  // Any of them will do.
    std::string debian_package;
    std::string conda_package;
  };

  // Both throw Error.
  explicit SharedLibrary(const Wanted& wanted);
  template <class Function>
  void bind(Function*& function, const char* name) const {
    function = reinterpret_cast<Function*>(address_of(name));
  }

 private:
  void* address_of(const char* name) const;

  void* handle_ = nullptr;
};

}  // namespace rv::fleet
