#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "probes/python/interpreter/dicts.hpp"

namespace rv::python {

// A Jupyter kernel compiles a cell under a file name made from a hash of its text. The user knows
// the cell by its execution count, which IPython keeps in a table and changes at each new run.
class NotebookCell {
 public:
  static bool may_be_cell(std::string_view file);

  NotebookCell(const Runtime& runtime, std::string file);
  NotebookCell(const NotebookCell&) = delete;

  // The name that IPython itself gives a cell outside Jupyter, such as
  // "<ipython-input-3-1024946040>", with the count as it is now. It is the kernel's file name if
  // the count cannot be read.
  const std::string& name();

 private:
  const Runtime& runtime_;
  std::string file_;
  std::string name_;
  std::optional<WatchedItem> count_;
};

}  // namespace rv::python
