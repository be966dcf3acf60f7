#include "probes/python/code/notebook_cells.hpp"

#include "model/format.hpp"
#include "model/text.hpp"
#include "probes/python/interpreter/objects.hpp"

namespace rv::python {
namespace {

// Finds `sys.modules["__main__"].get_ipython.__self__.compile._filename_map`, or returns 0.
Address find_cell_counts(const Runtime& runtime) {
  const Layout& layout = runtime.layout;
  const RemoteMemory& memory = runtime.memory;
  const Address sys = memory.pointer(main_interpreter(runtime) + layout.interpreter_sys);
  const Address modules = read_item(runtime, sys, "modules").value_or(0);
  const Address main = read_item(runtime, modules, "__main__").value_or(0);
  const Address method = read_attribute(runtime, main, "get_ipython").value_or(0);
  if (!is_type_named(runtime, memory.pointer(method + layout.object_type), "method")) return 0;
  // A method holds its function, and then its object.
  const Address shell = memory.pointer(method + layout.object_size + kWord);
  const Address compiler = read_attribute(runtime, shell, "compile").value_or(0);
  return read_attribute(runtime, compiler, "_filename_map").value_or(0);
}

}  // namespace

bool NotebookCell::may_be_cell(std::string_view file) {
  const std::string_view name = base_name(file);
  if (name.size() == file.size() || !name.ends_with(".py")) return false;
  const std::string_view folder = base_name(file.substr(0, file.size() - name.size() - 1));
  return folder.starts_with("ipykernel_") || folder.starts_with("xpython_") ||
         name.starts_with("ipython-input-");
}

NotebookCell::NotebookCell(const Runtime& runtime, std::string file)
    : runtime_(runtime), file_(std::move(file)), name_(file_) {
  if (const Address counts = find_cell_counts(runtime)) count_.emplace(runtime, counts, file_);
}

const std::string& NotebookCell::name() {
  const Layout& layout = runtime_.layout;
  const RemoteMemory& memory = runtime_.memory;
  const Address number = count_ ? count_->value().value_or(0) : 0;
  if (number == 0 || !is_type_named(runtime_, memory.pointer(number + layout.object_type), "int"))
    return name_;
  // A count fits in an integer's first digit.
  if (const auto count = memory.value<std::uint32_t>(number + layout.integer_digits)) {
    const std::string_view file = base_name(file_);
    name_ = format("<ipython-input-{}-{}>", *count, file.substr(0, file.rfind('.')));
  }
  return name_;
}

}  // namespace rv::python
