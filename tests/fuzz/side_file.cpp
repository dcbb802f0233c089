// Any bytes as the side file of a good recording, $WEAVE_RECORDING.
#include "export/text.h"
#include "fuzz/only_error.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace weave;
  static const Scratch folder;
  static const std::string path =
      folder.write("perf.data", read_file(getenv("WEAVE_RECORDING")).value_or(""));
  folder.write("perf.data.weave", {reinterpret_cast<const char*>(data), size});
  return only_error([&] { output::to_text(analysis::make_report({{{path}}}), {}); });
}
