#include "adapters/common/own_maps.h"

#include <array>
#include <cstdio>
#include <cstdlib>

namespace weave::adapters {
namespace {

// These are replaced in turn. A thread needs one for each stack and each JIT arena that it uses.
thread_local std::array<OwnMap, 32> found_maps;
thread_local size_t found_count = 0;

OwnMap read_own_map(uintptr_t address) {
  FILE* maps = fopen("/proc/self/maps", "re");
  if (maps == nullptr) return {};
  OwnMap found;
  char* line = nullptr;
  size_t capacity = 0;
  while (getline(&line, &capacity, maps) > 0) {
    // A line starts with "START-END rwxp".
    char* rest = nullptr;
    OwnMap map = {.start = strtoul(line, &rest, 16)};
    map.end = strtoul(rest + 1, &rest, 16);
    if (map.end <= address) continue;
    map.is_code = rest[3] == 'x';
    if (map.holds(address) && rest[1] == 'r') found = map;
    break;
  }
  free(line);
  fclose(maps);
  return found;
}

}  // namespace

OwnMap find_own_map(uintptr_t address) {
  for (const OwnMap& map : found_maps) {
    if (map.holds(address)) return map;
  }
  return found_maps[found_count++ % found_maps.size()] = read_own_map(address);
}

void forget_own_maps() { found_maps = {}; }

}  // namespace weave::adapters
