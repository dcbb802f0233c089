#pragma once

#include <string>
#include <vector>

#include "base/elf_file.h"

namespace weave::symbols {

// The functions of one binary.
class SymbolTable {
 public:
  SymbolTable() = default;

  // Looked up by offset in the file. `debug` may hold the symbols that `binary` was stripped of.
  static SymbolTable from_elf(const ElfFile& binary, const std::optional<ElfFile>& debug);

  // Looked up by address in the recording, where the symbol `anchor` was at `anchor_address`.
  // Empty if the text's addresses are hidden.
  static SymbolTable from_kallsyms(std::string_view text, std::string_view anchor,
                                   uint64_t anchor_address);

  // Lines of START SIZE NAME, as a JIT writes them for perf. Looked up by address.
  static SymbolTable from_perf_map(std::string_view text);

  // The address that the binary itself gives that place.
  std::optional<uint64_t> address_of(uint64_t place) const;

  bool empty() const { return functions_.empty(); }
  // Null where no function is.
  const std::string* find(uint64_t place) const;

 private:
  void sort();

  std::vector<ElfFile::Segment> segments_;
  std::vector<ElfFile::Function> functions_;
};

}  // namespace weave::symbols
