#include "probes/python/code/code_cache.hpp"

#include <algorithm>
#include <utility>

#include "probes/python/code/call_names.hpp"
#include "probes/python/interpreter/objects.hpp"

namespace rv::python {
namespace {

constexpr std::size_t kMostMemory = 2 << 20;
constexpr std::size_t kMostUnits = 1 << 20;
constexpr std::uint32_t kMostSlots = 1 << 17;
constexpr Nanos kLongestTrust = 10 * kSecond;
// Module-level code is checked more often, because a notebook's next cell often has the same
// address and globals as the last.
constexpr Nanos kLongestTrustInModule = 2 * kSecond;
// A cell gets a new number each time that it runs.
constexpr Nanos kLongestTrustInCell = 100 * kMillisecond;
constexpr Nanos kDistrustAfterReuse = 2 * kSecond;

std::size_t header_size(const Layout& layout) {
  return std::max<std::size_t>(layout.code_bytecode, layout.code_lines + kWord);
}

// How many bytes of a name's string to compare, to tell it from another at the same address. These
// are its characters if it is ASCII, as nearly all names are.
std::size_t name_size(const Function& function) {
  return std::min<std::size_t>(function.name.size(), 64) + 1;
}

// Such code lives as long as its module. The module's globals outlive it, so other code that takes
// its address has other globals.
bool is_library_function(const Function& function) {
  const auto is_under = [&](const char* folder) {
    return function.file.find(folder) != std::string::npos;
  };
  return function.name != "<module>" &&
         (is_under("/site-packages/") || is_under("/dist-packages/") || is_under("/lib/python3."));
}

std::vector<Operation> decode_operations(const Layout& layout, std::string_view bytecode) {
  std::vector<Operation> operations;
  const std::size_t units = bytecode.size() / 2;
  operations.reserve(units);
  while (operations.size() < units) {
    const auto opcode = field<std::uint8_t>(bytecode, operations.size() * 2);
    const std::size_t length = 1 + layout.cache_units[opcode] - '0';
    operations.resize(std::min(units, operations.size() + length),
                      static_cast<Operation>(layout.operations[opcode]));
  }
  return operations;
}

}  // namespace

void CodeCache::begin_stack(Nanos now, bool distrust) {
  if (std::exchange(now_, now) != now) trusted_.prefetch_recent();
  distrust_ = distrust;
  ++stack_number_;
  replaced_.clear();
  if (memory_used_ > kMostMemory) {
    trusted_ = {};
    entries_.clear();
    memory_used_ = 0;
  }
  memory_before_stack_ = memory_used_;
}

const CodeObject* CodeCache::find(Address address, Address globals) {
  const CodeObject* code = distrust_ ? nullptr : trusted_.find(address, globals, now_);
  return code != nullptr ? code : find_afresh(address, globals);
}

const CodeObject* CodeCache::find_afresh(Address address, Address globals) {
  const auto known = entries_.find(address);
  if (known != entries_.end() && known->second.compared_in_stack == stack_number_) {
    return known->second.code.get();
  }
  return compare(address, globals);
}

const CodeObject* CodeCache::compare(Address address, Address globals) {
  auto known = entries_.find(address);
  const bool is_known = known != entries_.end();
  const std::string header(read_header(address, is_known ? &known->second : nullptr));
  if (header.empty()) return nullptr;

  const auto has_changed = [&](const Entry& entry) {
    return fingerprint(header, entry) != entry.fingerprint ||
           (entry.cell && entry.cell->name() != entry.code->function.file);
  };
  if (!is_known || has_changed(known->second)) {
    Entry fresh{.loaded = now_, .address_was_reused = is_known};
    if (!load(address, header, fresh)) return nullptr;
    if (is_known) replaced_.push_back(std::move(known->second.code));
    known = entries_.insert_or_assign(address, std::move(fresh)).first;
  }
  Entry& entry = known->second;
  const Nanos age = now_ - entry.loaded;
  const bool is_suspect = entry.address_was_reused && age < kDistrustAfterReuse;
  Nanos longest = entry.code->function.name == "<module>" ? kLongestTrustInModule : kLongestTrust;
  if (entry.cell) longest = kLongestTrustInCell;
  const Nanos trust = entry.is_of_library ? longest : std::min(age / 2, longest);
  trusted_.set({address, globals, now_ + (is_suspect ? 0 : trust), entry.code.get()});
  entry.compared_in_stack = stack_number_;
  entry.bytecode_copies.clear();
  return entry.code.get();
}

std::string_view CodeCache::read_header(Address address, const Entry* known) {
  const Layout& layout = runtime_.layout;
  memory_copy_.clear();
  memory_copy_.add(address, header_size(layout));
  if (known != nullptr) {
    memory_copy_.add(known->name + layout.string_ascii_data, name_size(known->code->function));
  }
  runtime_.memory.fill({&memory_copy_});
  const std::string_view header = memory_copy_.find(address, header_size(layout));
  const Address type = field(header, layout.object_type);
  if (code_type_ == 0 && is_type_named(runtime_, type, "code")) code_type_ = type;
  return type != 0 && type == code_type_ ? header : std::string_view();
}

std::uint64_t CodeCache::fingerprint(std::string_view header, const Entry& entry) const {
  const Layout& layout = runtime_.layout;
  std::uint64_t hash = std::hash<std::string_view>()(
      memory_copy_.find(entry.name + layout.string_ascii_data, name_size(entry.code->function)));
  for (const Address part : {field(header, layout.code_name), field(header, layout.code_file),
                             field(header, layout.code_lines), field(header, layout.object_size),
                             Address{field<std::uint32_t>(header, layout.code_first_line)}}) {
    hash = (hash ^ part) * 0x9E3779B97F4A7C15ULL;
  }
  return hash;
}

bool CodeCache::load(Address address, std::string_view header, Entry& entry) {
  if (memory_used_ - memory_before_stack_ > kMostMemory) return false;
  const Layout& layout = runtime_.layout;
  entry.name = field(header, layout.code_name);
  auto name = read_string(runtime_, entry.name);
  if (!name) return false;

  auto code = std::make_unique<CodeObject>();
  code->address = address;
  code->function = {
      .name = std::move(*name),
      .file = read_string(runtime_, field(header, layout.code_file)).value_or("<unknown>"),
      .first_line = std::max(field<int>(header, layout.code_first_line), 0)};
  if (NotebookCell::may_be_cell(code->function.file)) {
    entry.cell = std::make_unique<NotebookCell>(runtime_, code->function.file);
    code->function.file = entry.cell->name();
    memory_used_ += sizeof(NotebookCell);
  }
  const std::string lines = read_bytes(runtime_, field(header, layout.code_lines)).value_or("");
  code->lines = LineTable(layout.minor, lines, code->function.first_line);
  code->is_resumable = (field<int>(header, layout.code_flags) & layout.resumable_flags) != 0;
  memory_used_ += sizeof(Entry) + 2 * sizeof(TrustedCodes::Slot) + sizeof(CodeObject) +
                  code->function.name.size() + code->function.file.size() +
                  std::max(lines.size(), code->lines.memory_used());

  if (layout.minor >= 11) {
    const std::size_t units = field(header, layout.object_size);
    const auto locals = field<std::uint32_t>(header, layout.code_locals);
    const auto stack = field<std::uint32_t>(header, layout.code_stack_size);
    if (units > kMostUnits || locals > kMostSlots || stack > kMostSlots) return false;
    code->frame_size = layout.frame_locals + (locals + stack) * kWord;
    code->first_traceable = field<int>(header, layout.code_first_traceable);
    code->operations =
        decode_operations(layout, runtime_.memory.bytes(address + layout.code_bytecode, units * 2));
    code->units = static_cast<int>(code->operations.size());
    memory_used_ += units;
  }

  entry.is_of_library = is_library_function(code->function);
  entry.code = std::move(code);
  read_header(address, &entry);
  entry.fingerprint = fingerprint(header, entry);
  return true;
}

std::string_view CodeCache::call_at(const CodeObject& code, int unit) {
  constexpr std::size_t kMemoryOfCall = 80;
  // These instructions call nothing, and are where a brief call is often caught.
  if (unit < code.units &&
      (unit <= code.first_traceable || code.at(unit).operation == Operation::Return))
    return {};
  if (const auto known = code.calls.find(unit); known != code.calls.end()) return known->second;
  const Entry& entry = entries_.at(code.address);
  const std::string_view header = read_header(code.address, &entry);
  // The entry may be trusted although other code has taken its address.
  if (entry.code.get() != &code || header.empty() ||
      fingerprint(header, entry) != entry.fingerprint) {
    return {};
  }
  const std::string& name = code.calls[unit] = read_call_name(runtime_, code.address, header, unit);
  memory_used_ += kMemoryOfCall + name.size();
  return name;
}

Address CodeCache::bytecode_copy(Address address, std::uint32_t index) {
  Address& copy = entries_.at(address).bytecode_copies[index];
  if (copy == 0) {
    // The array starts with its length.
    const Address array = runtime_.memory.pointer(address + runtime_.layout.code_bytecode_copies);
    copy = runtime_.memory.pointer(array + (std::size_t{index} + 1) * kWord);
  }
  return copy;
}

}  // namespace rv::python
