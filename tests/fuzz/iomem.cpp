// Treats the input as a copy of /proc/iomem. If it parses, the first and last address of each
// resource must resolve to a resource that holds them.
#include <algorithm>
#include <cstdlib>

#include "base/error.h"
#include "memory/memory_map.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace weave::memory;
  try {
    const MemoryMap map(parse_iomem({reinterpret_cast<const char*>(data), size}, "map"), {});
    for (const Resource& resource : map.resources()) {
      for (const uint64_t address : {std::max<uint64_t>(resource.start, 1), resource.last}) {
        const Resource& found =
            map.resources().at(map.ranges().at(map.range_of(address)).innermost.value());
        if (address < found.start || address > found.last) abort();
      }
    }
  } catch (const weave::Error&) {
    return 0;
  }
  return 0;
}
