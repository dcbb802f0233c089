// Saves the symbols that will be gone, or out of reach, by the time that a recording is read: those
// of the job's binaries, the kernel's, the vDSO's, and those of code that a JIT generated.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <unordered_set>
#include <vector>

#include "base/elf_file.h"

namespace weave::perfdata {
class SideChunks;
}

namespace weave::symbols {

struct UsedBinary {
  std::string key;  // See MappedFile::key().
  ElfFile file;
  std::optional<ElfFile> debug_file;
  std::vector<uint64_t> offsets;
  bool wants_lines;
};

// What a recording needs symbols for. It shares nothing, so any thread may save them.
struct NeededSymbols {
  std::vector<UsedBinary> binaries;
  std::unordered_set<uint64_t> kernel_addresses;
  std::set<uint32_t> pids_with_generated_code;
};

// This may take seconds. `owner` is the user who will own the recording.
void save_symbols(NeededSymbols needed, uid_t owner, perfdata::SideChunks& chunks);

}  // namespace weave::symbols
