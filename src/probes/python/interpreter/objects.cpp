#include "probes/python/interpreter/objects.hpp"

#include <algorithm>

namespace rv::python {
namespace {

constexpr std::size_t kMostCharacters = 1024;
constexpr std::size_t kMostBytes = 1 << 20;
constexpr std::size_t kMostAttributes = 128;

void append_utf8(std::string& text, std::uint32_t point) {
  // Python keeps a file name's undecodable bytes as surrogates, which UTF-8 cannot hold.
  if (point > 0x10FFFF || (point >= 0xD800 && point <= 0xDFFF)) point = 0xFFFD;
  if (point < 0x80) {
    text += static_cast<char>(point);
    return;
  }
  const int following = point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
  text += static_cast<char>(0xFF80 >> following | point >> 6 * following);
  for (int rest = following - 1; rest >= 0; --rest) {
    text += static_cast<char>(0x80 | (point >> 6 * rest & 0x3F));
  }
}

// Instances of one class share their keys and each hold an array of values. Other dictionaries
// keep each value beside its key.
struct Attributes {
  Address keys = 0;
  Address values = 0;
};

Attributes find_attributes(const Runtime& runtime, Address object) {
  const Layout& layout = runtime.layout;
  const RemoteMemory& memory = runtime.memory;
  const Address type = memory.pointer(object + layout.object_type);
  const Address dict =
      memory.pointer(object + (layout.minor <= 10 ? memory.pointer(type + layout.type_dict_offset)
                                                  : static_cast<Address>(layout.managed_dict)));
  const bool is_tagged_array = layout.minor == 12 && dict % 2 == 1;
  if (dict != 0 && !is_tagged_array) {
    return {memory.pointer(dict + layout.dict_keys), memory.pointer(dict + layout.dict_values)};
  }

  Address values = 0;
  if (is_tagged_array) {
    values = dict + 1;
  } else if (layout.minor == 11) {
    values = memory.pointer(object + layout.managed_values);
  } else if (layout.minor >= 13 &&
             (memory.pointer(type + layout.type_flags) >> layout.type_inline_values_bit & 1) != 0) {
    values = object + memory.pointer(type + layout.type_basic_size);
  }
  if (values == 0) return {};
  return {memory.pointer(type + layout.type_shared_keys), values};
}

std::size_t index_bytes(const Layout& layout, std::string_view keys) {
  if (layout.minor >= 11) {
    return std::size_t{1} << field<std::uint8_t>(keys, layout.keys_log2_index_bytes) % 32;
  }
  const std::size_t slots = field(keys, layout.keys_size);
  return slots <= 0xFF ? slots : slots * 2;
}

}  // namespace

std::optional<std::string> read_string(const Runtime& runtime, Address object) {
  const Layout& layout = runtime.layout;
  const std::string header = runtime.memory.bytes(object, layout.string_ascii_data);
  const auto state = field<std::uint32_t>(header, layout.string_state);
  const std::size_t width = state >> layout.string_kind_bit & 7;
  const bool is_compact = (state >> layout.string_compact_bit & 1) != 0;
  const bool is_ascii = (state >> layout.string_ascii_bit & 1) != 0;
  if (!is_compact || (width != 1 && width != 2 && width != 4)) return std::nullopt;

  const std::size_t size = std::min(field(header, layout.string_length), kMostCharacters) * width;
  const std::string data = runtime.memory.bytes(
      object + (is_ascii ? layout.string_ascii_data : layout.string_wide_data), size);
  if (data.size() != size) return std::nullopt;
  std::string text;
  for (std::size_t offset = 0; offset < size; offset += width) {
    append_utf8(text, width == 1   ? field<std::uint8_t>(data, offset)
                      : width == 2 ? field<std::uint16_t>(data, offset)
                                   : field<std::uint32_t>(data, offset));
  }
  return text;
}

std::optional<std::string> read_bytes(const Runtime& runtime, Address object) {
  const auto size = runtime.memory.value(object + runtime.layout.object_size);
  if (!size || *size > kMostBytes) return std::nullopt;
  std::string data = runtime.memory.bytes(object + runtime.layout.bytes_data, *size);
  if (data.size() != *size) return std::nullopt;
  return data;
}

bool is_type_named(const Runtime& runtime, Address type, std::string_view name) {
  const Address text = runtime.memory.pointer(type + runtime.layout.type_name);
  return runtime.memory.bytes(text, name.size() + 1) == std::string(name) + '\0';
}

std::optional<Address> read_attribute(const Runtime& runtime, Address object,
                                      std::string_view name) {
  const Layout& layout = runtime.layout;
  const auto [keys, values] = find_attributes(runtime, object);
  const std::string header = runtime.memory.bytes(keys, layout.keys_indices);

  // An entry is a key and a value, after a hash unless all keys are known to be strings.
  const bool has_hash = layout.minor <= 10 || field<std::uint8_t>(header, layout.keys_kind) == 0;
  const std::size_t entry_size = (has_hash ? 3 : 2) * kWord;
  const std::size_t count = std::min(field(header, layout.keys_count), kMostAttributes);
  const std::string entries = runtime.memory.bytes(
      keys + layout.keys_indices + index_bytes(layout, header), count * entry_size);
  for (std::size_t index = 0; index < entries.size() / entry_size; ++index) {
    const std::size_t end = (index + 1) * entry_size;
    if (read_string(runtime, field(entries, end - 2 * kWord)) != name) continue;
    if (values == 0) return field(entries, end - kWord);
    return runtime.memory.value(values + layout.values_data + index * kWord);
  }
  return std::nullopt;
}

}  // namespace rv::python
