#include "probes/linux/memory/mappings.hpp"

#include <sys/sysmacros.h>

#include "model/text.hpp"

namespace rv::memory {
namespace {

std::optional<std::uint64_t> parse_device(std::string_view text, int base) {
  const auto high = parse_integer<unsigned>(take_until(text, ':'), base);
  const auto low = parse_integer<unsigned>(text, base);
  if (!high || !low) return std::nullopt;
  return makedev(*high, *low);
}

}  // namespace

std::optional<Mapping> take_mapping(std::string_view& maps) {
  std::string_view line = take_until(maps, '\n');
  const auto begin = parse_integer<std::uint64_t>(take_until(line, '-'), 16);
  const auto end = parse_integer<std::uint64_t>(take_until(line, ' '), 16);
  const std::string_view access = take_until(line, ' ');
  const auto offset = parse_integer<std::uint64_t>(take_until(line, ' '), 16);
  const auto device = parse_device(take_until(line, ' '), 16);
  const auto inode = parse_integer<std::uint64_t>(take_until(line, ' '));
  if (!begin || !end || *end <= *begin || access.size() != 4 || !offset || !device || !inode) {
    return std::nullopt;
  }
  const std::string_view path = trim(line);
  const std::uint64_t page = page_bytes();
  return Mapping{.pages = {*begin / page, *end / page},
                 .accessible = !access.starts_with("---"),
                 .private_writable = access[1] == 'w' && access[3] == 'p',
                 .object = {*device, *inode, path.starts_with("/SYSV")},
                 .offset = *offset / page,
                 .path = path};
}

std::vector<std::uint64_t> parse_tmpfs_devices(std::string_view mountinfo) {
  std::vector<std::uint64_t> devices;
  while (!mountinfo.empty()) {
    std::string_view line = take_until(mountinfo, '\n');
    if (line.find(" - tmpfs ") == std::string_view::npos) continue;
    take_word(line);
    take_word(line);
    if (const auto device = parse_device(take_word(line), 10)) devices.push_back(*device);
  }
  return devices;
}

}  // namespace rv::memory
