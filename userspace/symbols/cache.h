// Keeps what has been loaded for one recording, for the next ones of the same running job. Loading
// symbols takes far longer than reading a recording of one second.
#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "symbols/binaries.h"
#include "symbols/symbol_table.h"

namespace weave::symbols {

// A Machine takes out what it needs, and puts it back when it is destroyed.
struct Cache {
  // Takes the binaries of one more recording, and drops those that have long gone unused.
  void put_back(BinaryMap& used) {
    constexpr uint64_t kMaxUnusedRecordings = 300;
    ++recordings;
    for (auto& [identity, binary] : used) binary.last_recording = recordings;
    binaries.merge(used);
    std::erase_if(binaries, [&](const auto& entry) {
      return recordings - entry.second.last_recording > kMaxUnusedRecordings;
    });
  }

  BinaryMap binaries;
  std::optional<SymbolTable> kernel_symbols;
  uint64_t recordings = 0;
};

}  // namespace weave::symbols
