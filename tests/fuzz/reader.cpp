// Treats the input as a recording, and passes it to `info`, `report` and `mem`.
#include "fuzz/only_error.h"
#include "report/mem_text.h"
#include "report/text.h"
#include "unit/writer.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace weave;
  static const test::MemoryFile map(
      "1000-3fffffff : System RAM\n40000000-4fffffff : CXL Window 0\n");
  const test::MemoryFile file({reinterpret_cast<const char*>(data), size});

  memory::MemoryOptions options;
  options.iomem = map.path();
  options.tree = size % 3 == 1;
  if (size % 3 == 2)
    options.keys = {memory::MemoryKey::kComm, memory::MemoryKey::kSymbol, memory::MemoryKey::kNode};
  return only_error([&] {
    report::to_text(analysis::make_info(file.path()), {});
    report::to_text(analysis::make_report({{{file.path()}}}), {});
    report::to_text(memory::make_memory_report(file.path(), options), 100);
  });
}
