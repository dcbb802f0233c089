// Tells which of this process's memory can be read, so that unwinding a stack never faults.
#pragma once

#include <cstdint>

namespace weave::adapters {

struct OwnMap {
  uintptr_t start = 0;
  uintptr_t end = 0;
  bool is_code = false;

  bool holds(uintptr_t address) const { return start <= address && address < end; }
};

// Returns the readable map that holds the address, or an empty one if there is none. Reading
// /proc/self/maps is slow, so each thread remembers the maps that it has found.
OwnMap find_own_map(uintptr_t address);

// Makes the calling thread forget them, because some may have been unmapped.
void forget_own_maps();

}  // namespace weave::adapters
