#pragma once

#include <initializer_list>

namespace rv::monitoring {

// A library that is loaded only when an option needs it, and never unloaded. Calls throw Error.
class SharedLibrary {
 public:
  // It becomes a pointer to the type of function that it is assigned to.
  struct Symbol {
    void* address;

    template <class Function>
    operator Function*() const {
      return reinterpret_cast<Function*>(address);
    }
  };

  // Any of the files will do.
  SharedLibrary(std::initializer_list<const char*> file_names, const char* debian_package,
                const char* conda_package);

  Symbol find(const char* name) const;

 private:
  void* handle_ = nullptr;
};

}  // namespace rv::monitoring
