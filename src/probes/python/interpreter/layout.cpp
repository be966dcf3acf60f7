#include "probes/python/interpreter/layout.hpp"

namespace rv::python {
namespace {

constexpr Layout kLayouts[] = {
#include "probes/python/layouts/3.10.inc"
#include "probes/python/layouts/3.11.inc"
#include "probes/python/layouts/3.12.inc"
#include "probes/python/layouts/3.13.inc"
#include "probes/python/layouts/3.13t.inc"
#include "probes/python/layouts/3.14.inc"
#include "probes/python/layouts/3.14t.inc"
#include "probes/python/layouts/3.15.inc"
#include "probes/python/layouts/3.9.inc"
};

}  // namespace

const Layout* find_layout(int minor, bool free_threaded) {
  for (const Layout& layout : kLayouts) {
    if (layout.minor == minor && layout.free_threaded == free_threaded) return &layout;
  }
  return nullptr;
}

}  // namespace rv::python
