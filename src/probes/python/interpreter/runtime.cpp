#include "probes/python/interpreter/runtime.hpp"

#include <cerrno>

#include "model/format.hpp"
#include "model/text.hpp"
#include "os/file.hpp"
#include "probes/python/interpreter/loaded_module.hpp"

namespace rv::python {
namespace {

using Search = std::variant<NotPython, Runtime, StackProblem>;

constexpr std::string_view kPublishedCookie = "xdebugpy";
constexpr std::size_t kPublishedBytes = 1024;
constexpr Address kLargestOffset = 1 << 20;

StackProblem unsupported(const std::string& what) {
  return {format("{} is not supported", what),
          format("Use a release of CPython 3.{} to 3.{}, or look for a newer runvitals.",
                 kOldestMinor, kNewestMinor)};
}

// The process's memory cannot be read. That is a problem only if it runs Python, which has to be
// guessed from its command and its libraries' names.
Search denied(int error, const std::string& folder, std::string_view maps) {
  if (error != EPERM && error != EACCES && error != ENOSYS) return NotPython{};
  const std::string command = read_file(folder + "/cmdline").value_or("");
  std::string_view arguments = command;
  const bool looks_like_python = base_name(take_until(arguments, '\0')).starts_with("python") ||
                                 maps.find("/libpython") != std::string_view::npos ||
                                 maps.find("/bin/python") != std::string_view::npos;
  if (!looks_like_python) return NotPython{};
  return explain_denial(error, ptrace_scope());
}

Search with_published_offsets(Runtime runtime) {
  const int minor = runtime.layout.minor;
  const std::string table = runtime.memory.bytes(runtime.address, kPublishedBytes);
  if (!table.starts_with(kPublishedCookie)) return NotPython{};  // It is starting or ending.
  const bool free_threaded = field(table, runtime.layout.published_free_threaded) != 0;
  const Layout* layout = find_layout(minor, free_threaded);
  if (layout == nullptr) {
    return StackProblem{format("the free-threaded build of Python 3.{} is not supported", minor),
                        "Use the usual build, or look for a newer runvitals."};
  }
  runtime.layout = *layout;
  for (const auto& [member, place] : runtime.layout.published) {
    if (member == nullptr) break;
    const Address offset = field(table, place);
    // Members of large structures are read one by one, and may be at any offset. The other
    // structures are copied whole, so their offsets must stay near the compiled ones.
    const Address compiled = runtime.layout.*member;
    if (offset > (compiled == 0 ? kLargestOffset : compiled + kPublishedBytes)) {
      return unsupported(format("this modified build of Python 3.{}", minor));
    }
    runtime.layout.*member = static_cast<int>(offset);
  }
  return runtime;
}

Search identify(int pid, const LoadedModule& loaded) {
  const RemoteMemory memory(pid);
  const auto address = loaded.find("_PyRuntime");
  int minor = 0;
  if (const auto symbol = loaded.find("Py_Version")) {
    const auto version = memory.value<std::uint32_t>(*symbol);
    if (!version || *version == 0) return NotPython{};
    const int major = *version >> 24;
    minor = *version >> 16 & 0xFF;
    if (major != 3 || find_layout(minor, false) == nullptr) {
      return unsupported(format("Python {}.{}", major, minor));
    }
    // Layouts change until the first release candidate.
    constexpr unsigned kReleaseCandidate = 0xC;
    if ((*version >> 4 & 0xF) < kReleaseCandidate) {
      return unsupported(format("an alpha or beta of Python 3.{}", minor));
    }
  } else if (!loaded.find("Py_GetVersion")) {
    return NotPython{};
  } else if (loaded.find("Py_NewRef")) {  // Older versions are recognised by their functions.
    minor = 10;
  } else if (loaded.find("PyFrame_GetBack")) {
    minor = 9;
  } else {
    return unsupported("Python 3.8 or older");
  }
  if (!address) return NotPython{};

  const Runtime runtime{pid, memory, *address, *find_layout(minor, false)};
  return minor >= 13 ? with_published_offsets(runtime) : runtime;
}

}  // namespace

std::vector<Address> candidate_modules(std::string_view maps, std::string_view program) {
  std::vector<Address> starts;
  while (!maps.empty()) {
    std::string_view line = take_until(maps, '\n');
    const auto start = parse_integer<Address>(take_until(line, '-'), 16);
    take_word(line);  // The end.
    take_word(line);  // Permissions.
    if (!start || parse_integer<Address>(take_word(line), 16) != 0) continue;
    take_word(line);  // The device.
    take_word(line);  // The inode.
    const std::string_view path = trim(line);
    if (path.empty()) continue;
    if (path == program) {
      starts.insert(starts.begin(), *start);
    } else if (base_name(path).starts_with("libpython")) {
      starts.push_back(*start);
    }
  }
  return starts;
}

Search find_runtime(int pid) {
  const std::string folder = format("/proc/{}", pid);
  const auto maps = read_file(folder + "/maps");
  if (!maps) return denied(errno, folder, "");

  if (maps->find("/libpypy") != std::string::npos) return unsupported("PyPy");

  const RemoteMemory memory(pid);
  for (const Address start : candidate_modules(*maps, read_link(folder + "/exe").value_or(""))) {
    if (!memory.value(start) && errno != EFAULT) return denied(errno, folder, *maps);
    const auto loaded = LoadedModule::at(memory, start);
    if (!loaded) continue;
    Search found = identify(pid, *loaded);
    if (!std::holds_alternative<NotPython>(found)) return found;
  }
  return NotPython{};
}

Address main_interpreter(const Runtime& runtime) {
  constexpr int kMostInterpretersToPass = 64;
  const Layout& layout = runtime.layout;
  // The main interpreter is the oldest, and so the last.
  Address interpreter = runtime.memory.pointer(runtime.address + layout.runtime_interpreters);
  for (int passed = 0; passed < kMostInterpretersToPass; ++passed) {
    const Address next = runtime.memory.pointer(interpreter + layout.interpreter_next);
    if (next == 0) break;
    interpreter = next;
  }
  return interpreter;
}

}  // namespace rv::python
