#include "probes/python/interpreter/loaded_module.hpp"

#include <elf.h>

#include <algorithm>

namespace rv::python {
namespace {

constexpr std::size_t kMostSegments = 64;
constexpr std::size_t kLargestDynamicSection = 16384;
constexpr int kLongestHashChain = 256;
constexpr std::size_t kHashWord = sizeof(std::uint32_t);

}  // namespace

std::optional<LoadedModule> LoadedModule::at(RemoteMemory memory, Address start) {
  const auto header = memory.value<Elf64_Ehdr>(start);
  if (!header || std::memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
      header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_phnum > kMostSegments) {
    return std::nullopt;
  }

  std::optional<Address> linked_start;
  Elf64_Phdr dynamic{};
  const std::string segments =
      memory.bytes(start + header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr));
  for (std::size_t offset = 0; offset < segments.size(); offset += sizeof(Elf64_Phdr)) {
    const auto segment = field<Elf64_Phdr>(segments, offset);
    if (segment.p_type == PT_LOAD && !linked_start) {
      linked_start = segment.p_vaddr - segment.p_offset;
    }
    if (segment.p_type == PT_DYNAMIC) dynamic = segment;
  }
  if (!linked_start) return std::nullopt;

  LoadedModule loaded(memory);
  loaded.bias_ = start - *linked_start;
  const std::string entries = memory.bytes(loaded.bias_ + dynamic.p_vaddr,
                                           std::min(dynamic.p_memsz, kLargestDynamicSection));
  for (std::size_t offset = 0; offset < entries.size(); offset += sizeof(Elf64_Dyn)) {
    const auto entry = field<Elf64_Dyn>(entries, offset);
    // glibc relocates these entries in place, and musl does not.
    const Address target = entry.d_un.d_ptr + (entry.d_un.d_ptr < start ? loaded.bias_ : 0);
    if (entry.d_tag == DT_NULL) break;
    if (entry.d_tag == DT_SYMTAB) loaded.symbols_ = target;
    if (entry.d_tag == DT_STRTAB) loaded.names_ = target;
    if (entry.d_tag == DT_GNU_HASH) loaded.gnu_hash_ = target;
    if (entry.d_tag == DT_HASH) loaded.classic_hash_ = target;
  }
  if (loaded.symbols_ == 0 || loaded.names_ == 0) return std::nullopt;
  return loaded;
}

std::optional<Address> LoadedModule::find(std::string_view symbol) const {
  return gnu_hash_ != 0 ? find_by_gnu_hash(symbol) : find_by_classic_hash(symbol);
}

std::optional<Address> LoadedModule::find_by_gnu_hash(std::string_view symbol) const {
  struct Header {
    std::uint32_t buckets, first_symbol, filter_words, filter_shift;
  };
  const auto header = memory_.value<Header>(gnu_hash_);
  if (!header || header->buckets == 0) return std::nullopt;

  std::uint32_t hash = 5381;
  for (const unsigned char letter : symbol) hash = hash * 33 + letter;
  const Address buckets = gnu_hash_ + sizeof(Header) + header->filter_words * kWord;
  const Address chains = buckets + header->buckets * kHashWord;
  auto index =
      memory_.value<std::uint32_t>(buckets + hash % header->buckets * kHashWord).value_or(0);
  if (index == 0 || index < header->first_symbol) return std::nullopt;

  for (int step = 0; step < kLongestHashChain; ++step, ++index) {
    const auto entry =
        memory_.value<std::uint32_t>(chains + (index - header->first_symbol) * kHashWord);
    if (!entry) break;
    if ((*entry | 1U) == (hash | 1U)) {
      if (const auto address = match(index, symbol)) return address;
    }
    const bool ends_chain = (*entry & 1U) != 0;
    if (ends_chain) break;
  }
  return std::nullopt;
}

std::optional<Address> LoadedModule::find_by_classic_hash(std::string_view symbol) const {
  const auto word = [&](std::size_t index) {
    return memory_.value<std::uint32_t>(classic_hash_ + index * kHashWord).value_or(0);
  };
  const std::size_t buckets = word(0);
  if (buckets == 0) return std::nullopt;

  std::uint32_t hash = 0;
  for (const unsigned char letter : symbol) {
    hash = (hash << 4) + letter;
    hash = (hash ^ (hash >> 24 & 0xF0)) & 0x0FFFFFFF;
  }
  std::uint32_t index = word(2 + hash % buckets);
  for (int step = 0; index != 0 && step < kLongestHashChain; ++step) {
    if (const auto address = match(index, symbol)) return address;
    index = word(2 + buckets + index);
  }
  return std::nullopt;
}

std::optional<Address> LoadedModule::match(std::uint32_t index, std::string_view symbol) const {
  const auto entry = memory_.value<Elf64_Sym>(symbols_ + index * sizeof(Elf64_Sym));
  if (!entry || entry->st_shndx == SHN_UNDEF) return std::nullopt;
  const std::string name = memory_.bytes(names_ + entry->st_name, symbol.size() + 1);
  if (name != std::string(symbol) + '\0') return std::nullopt;
  return bias_ + entry->st_value;
}

}  // namespace rv::python
