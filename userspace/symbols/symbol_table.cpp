#include "symbols/symbol_table.h"

#include <algorithm>
#include <charconv>
#include <tuple>

#include "base/words.h"

namespace weave::symbols {
namespace {

// How far a kernel symbol, which has no size, reaches at most.
constexpr uint64_t kMaxKernelFunction = 1 << 17;

}  // namespace

SymbolTable SymbolTable::from_elf(const ElfFile& binary, const std::optional<ElfFile>& debug) {
  SymbolTable table;
  table.segments_ = binary.segments();
  if (debug) table.functions_ = debug->functions();
  if (table.empty()) table.functions_ = binary.functions();
  table.sort();
  return table;
}

SymbolTable SymbolTable::from_kallsyms(std::string_view text, std::string_view anchor,
                                       uint64_t anchor_address) {
  SymbolTable table;
  table.segments_ = {{0, UINT64_MAX, 0}};
  uint64_t slide = 0;
  while (!text.empty()) {
    std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(text.size(), line.size() + 1));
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
    table.functions_.push_back(
        {address, kMaxKernelFunction, std::string(name.substr(0, module)), type == 'T'});
  }
  table.segments_[0].address = slide;
  table.sort();
  return table;
}

// Of a function's aliases, keeps the one that a programmer would know.
void SymbolTable::sort() {
  const auto key = [](const ElfFile::Function& f) {
    return std::tuple(f.address, f.size == 0, !f.global, f.name.find_first_not_of('_'),
                      f.name.size());
  };
  std::sort(functions_.begin(), functions_.end(), [&](const auto& a, const auto& b) {
    return a.address != b.address ? a.address < b.address : key(a) < key(b);
  });
  const auto same_place = [](const auto& a, const auto& b) { return a.address == b.address; };
  functions_.erase(std::unique(functions_.begin(), functions_.end(), same_place), functions_.end());
}

SymbolTable SymbolTable::from_perf_map(std::string_view text) {
  SymbolTable table;
  table.segments_ = {{0, UINT64_MAX, 0}};
  const auto take_hex = [](std::string_view& line) {
    const std::string_view word = take_word(line);
    return to_number(word.substr(word.starts_with("0x") ? 2 : 0), 16);
  };
  while (!text.empty()) {
    std::string_view line = take_until(text, '\n');
    const auto start = take_hex(line);
    const auto size = take_hex(line);
    if (start && size) table.functions_.push_back({*start, *size, std::string(trim(line)), true});
  }
  table.sort();
  return table;
}

std::optional<uint64_t> SymbolTable::address_of(uint64_t place) const {
  for (const ElfFile::Segment& segment : segments_) {
    if (place - segment.offset < segment.size) return place - segment.offset + segment.address;
  }
  return std::nullopt;
}

const std::string* SymbolTable::find(uint64_t place) const {
  const std::optional<uint64_t> address = address_of(place);
  if (!address) return nullptr;
  auto after = std::ranges::upper_bound(functions_, *address, {}, &ElfFile::Function::address);
  if (after == functions_.begin()) return nullptr;
  const ElfFile::Function& function = *--after;
  return *address - function.address < function.size ? &function.name : nullptr;
}

}  // namespace weave::symbols
