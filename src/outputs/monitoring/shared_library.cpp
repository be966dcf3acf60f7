#include "outputs/monitoring/shared_library.hpp"

#include <dlfcn.h>
#include <sys/stat.h>

#include <cstdlib>

#include "model/error.hpp"
#include "model/format.hpp"
#include "os/file.hpp"

namespace rv::monitoring {
namespace {

// The system's folders come first, then the installation's, then the active conda environment.
std::vector<std::string> library_folders() {
  std::vector<std::string> folders{""};
  const std::string program = read_link("/proc/self/exe").value_or("");
  const std::string own = program.substr(0, program.rfind('/')) + "/../libexec/runvitals/";
  // The ".." may lead out of the installation, into a folder that anyone can write to.
  struct stat of_program{};
  struct stat of_folder{};
  if (stat(program.c_str(), &of_program) == 0 && stat(own.c_str(), &of_folder) == 0 &&
      of_program.st_uid == of_folder.st_uid) {
    folders.push_back(own);
  }
  if (const char* conda = std::getenv("CONDA_PREFIX"); conda != nullptr && *conda == '/')
    folders.push_back(format("{}/lib/", conda));
  return folders;
}

}  // namespace

SharedLibrary::SharedLibrary(std::initializer_list<const char*> file_names,
                             const char* debian_package, const char* conda_package) {
  std::string first_failure;
  for (const std::string& folder : library_folders()) {
    for (const char* name : file_names) {
      handle_ = dlopen((folder + name).c_str(), RTLD_NOW | RTLD_LOCAL);
      if (handle_ != nullptr) return;
      if (first_failure.empty()) first_failure = dlerror();
    }
  }
  throw Error(
      format("{}. Install it with `apt-get install {}` or `conda install -c conda-forge {}`",
             first_failure, debian_package, conda_package));
}

SharedLibrary::Symbol SharedLibrary::find(const char* name) const {
  void* address = dlsym(handle_, name);
  if (address == nullptr) throw Error(format("{}; install a newer version of it", dlerror()));
  return {address};
}

}  // namespace rv::monitoring
