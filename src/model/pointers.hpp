#pragma once

#include <vector>

namespace rv {

// Lets a caller sort or filter items without copying them.
template <class Item>
std::vector<const Item*> pointers_to(const std::vector<Item>& items) {
  std::vector<const Item*> pointers;
  pointers.reserve(items.size());
  for (const Item& item : items) pointers.push_back(&item);
  return pointers;
}

}  // namespace rv
