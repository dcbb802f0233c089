#include "symbols/symbol_table.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <set>
#include <tuple>

#include "base/strings.h"

namespace weave::symbols {
namespace {

// kallsyms gives no sizes, so a function is taken to reach to the next one, but no further than
// this.
constexpr uint64_t kMaxKernelFunctionBytes = 1 << 17;

// With this as the only segment, a position is its own address.
constexpr ElfFile::Segment kAllAddresses = {.offset = 0, .size = UINT64_MAX, .address = 0};

}  // namespace

SymbolTable SymbolTable::from_elf(const ElfFile& binary, const std::optional<ElfFile>& debug) {
  SymbolTable table;
  table.segments_ = binary.segments();
  if (debug) table.functions_ = debug->functions();
  if (table.empty()) table.functions_ = binary.functions();
  table.sort_and_drop_aliases();
  return table;
}

SymbolTable SymbolTable::from_segments(const ElfFile& binary) {
  SymbolTable table;
  table.segments_ = binary.segments();
  return table;
}

SymbolTable SymbolTable::from_kallsyms(std::string_view text, std::string_view anchor,
                                       uint64_t anchor_address) {
  SymbolTable table;
  table.segments_ = {kAllAddresses};
  uint64_t slide = 0;
  while (!text.empty()) {
    // A line is "ADDRESS TYPE NAME", and then a tab and "[MODULE]" if it is a module's.
    std::string_view line = take_until(text, '\n');
    uint64_t address = 0;
    const char* end = std::from_chars(line.begin(), line.end(), address, 16).ptr;
    line = {end, line.end()};
    if (address == 0 || line.size() < 4) continue;

    const char type = line[1];
    const std::string_view name = line.substr(3);
    if (name == anchor && anchor_address != 0) slide = address - anchor_address;
    if (std::string_view("tTwW").find(type) == std::string_view::npos) continue;
    // Modules follow the kernel's own symbols, and were elsewhere in another boot.
    const size_t module = name.find('\t');
    if (module != std::string_view::npos && slide != 0) continue;
    table.functions_.push_back({.address = address,
                                .size = kMaxKernelFunctionBytes,
                                .name = std::string(name.substr(0, module)),
                                .global = type == 'T'});
  }
  table.segments_[0].address = slide;
  table.sort_and_drop_aliases();
  return table;
}

// Where several symbols have one address, this keeps the name that a programmer would know. It
// prefers one with a size, then a global one, then fewer leading underscores, then a shorter one.
void SymbolTable::sort_and_drop_aliases() {
  const auto key = [](const ElfFile::Function& f) {
    return std::tuple(f.address, f.size == 0, !f.global, f.name.find_first_not_of('_'),
                      f.name.size());
  };
  std::sort(functions_.begin(), functions_.end(), [&](const auto& a, const auto& b) {
    return a.address != b.address ? a.address < b.address : key(a) < key(b);
  });
  const auto same_address = [](const auto& a, const auto& b) { return a.address == b.address; };
  functions_.erase(std::unique(functions_.begin(), functions_.end(), same_address),
                   functions_.end());
}

SymbolTable SymbolTable::from_perf_map(std::string_view text) {
  SymbolTable table;
  table.segments_ = {kAllAddresses};
  const auto take_hex = [](std::string_view& line) {
    const std::string_view word = take_word(line);
    return to_number(word.substr(word.starts_with("0x") ? 2 : 0), 16);
  };
  while (!text.empty()) {
    std::string_view line = take_until(text, '\n');
    const auto start = take_hex(line);
    const auto size = take_hex(line);
    if (!start || !size) continue;
    table.functions_.push_back(
        {.address = *start, .size = *size, .name = std::string(trim(line)), .global = true});
  }
  table.sort_and_drop_aliases();
  return table;
}

std::optional<uint64_t> SymbolTable::address_of(uint64_t position) const {
  for (const ElfFile::Segment& segment : segments_) {
    if (position - segment.offset < segment.size)
      return position - segment.offset + segment.address;
  }
  return std::nullopt;
}

const ElfFile::Function* SymbolTable::function_at(uint64_t address) const {
  auto after = std::ranges::upper_bound(functions_, address, {}, &ElfFile::Function::address);
  if (after == functions_.begin()) return nullptr;
  const ElfFile::Function& function = *--after;
  return address - function.address < function.size ? &function : nullptr;
}

const std::string* SymbolTable::find(uint64_t position) const {
  const std::optional<uint64_t> address = address_of(position);
  const ElfFile::Function* function = address ? function_at(*address) : nullptr;
  return function != nullptr ? &function->name : nullptr;
}

std::string SymbolTable::list_functions_at(std::span<const uint64_t> positions) const {
  std::string lines;
  std::set<const ElfFile::Function*> listed;
  for (const uint64_t position : positions) {
    const std::optional<uint64_t> address = address_of(position);
    const ElfFile::Function* function = address ? function_at(*address) : nullptr;
    if (function == nullptr || !listed.insert(function).second) continue;
    std::string name = function->name;
    std::ranges::replace(name, '\n', '?');
    lines += fmt::format("{:x} {:x} {}\n", position - (*address - function->address),
                         function->size, name);
  }
  return lines;
}

}  // namespace weave::symbols
