// Any bytes as a recording, through everything that reads one.
#include "export/mem_text.h"
#include "export/text.h"
#include "fuzz/only_error.h"
#include "unit/writer.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace weave;
  static const test::MemoryFile map(
      "1000-3fffffff : System RAM\n40000000-4fffffff : CXL Window 0\n");
  const test::MemoryFile file({reinterpret_cast<const char*>(data), size});

  analysis::MemoryOptions options;
  options.iomem = map.path();
  options.tree = size % 3 == 1;
  if (size % 3 == 2)
    options.keys = {analysis::MemoryKey::kComm, analysis::MemoryKey::kSymbol,
                    analysis::MemoryKey::kNode};
  return only_error([&] {
    output::to_text(analysis::make_info(file.path()), {});
    output::to_text(analysis::make_report({{{file.path()}}}), {});
    output::to_text(analysis::make_memory_report(file.path(), options), 100);
  });
}
