// Saves the symbols that will be gone, or out of reach, by the time that a recording is read: the
// kernel's, the vDSO's, and those of code that a JIT generated.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <set>
#include <unordered_set>

namespace weave::perfdata {
class SideChunks;
}

namespace weave::symbols {

// What a recording needs symbols for.
struct NeededSymbols {
  std::unordered_set<uint64_t> kernel_addresses;
  std::set<uint32_t> pids_with_generated_code;
};

// `owner` is the user who will own the recording.
void save_symbols(const NeededSymbols& needed, uid_t owner, perfdata::SideChunks& chunks);

}  // namespace weave::symbols
