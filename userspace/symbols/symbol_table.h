// Finds the function at a position in a binary, in the kernel, or in a JIT's code.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/elf_file.h"

namespace weave::symbols {

// A position is an offset in the file for an ELF binary, and an address in the recording otherwise.
class SymbolTable {
 public:
  SymbolTable() = default;

  // `debug` may hold the symbols that `binary` was stripped of.
  static SymbolTable from_elf(const ElfFile& binary, const std::optional<ElfFile>& debug);

  // Makes a table without functions, which serves only for address_of().
  static SymbolTable from_segments(const ElfFile& binary);

  // The text may be from another boot, so its addresses are shifted to put the symbol `anchor` at
  // `anchor_address`. The table is empty if the text's addresses are hidden.
  static SymbolTable from_kallsyms(std::string_view text, std::string_view anchor,
                                   uint64_t anchor_address);

  // Parses lines of START SIZE NAME, as a JIT writes them for perf.
  static SymbolTable from_perf_map(std::string_view text);

  // Converts a position to the address that the symbols use for it.
  std::optional<uint64_t> address_of(uint64_t position) const;

  bool empty() const { return functions_.empty(); }
  // Returns the function's mangled name, or null if no function is there.
  const std::string* find(uint64_t position) const;

  // Returns the functions at these positions, in the form that from_perf_map() takes.
  std::string list_functions_at(std::span<const uint64_t> positions) const;

 private:
  const ElfFile::Function* function_at(uint64_t address) const;
  void sort_and_drop_aliases();

  std::vector<ElfFile::Segment> segments_;
  std::vector<ElfFile::Function> functions_;
};

}  // namespace weave::symbols
