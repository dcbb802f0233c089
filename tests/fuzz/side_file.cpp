// Fuzzes the side file's reader. Each input becomes the side file of the valid recording that
// $WEAVE_RECORDING names, and the two are then reported on.
#include "fuzz/only_error.h"
#include "report/text.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace weave;
  static const Scratch folder;
  static const std::string path =
      folder.write("perf.data", read_file(getenv("WEAVE_RECORDING")).value_or(""));
  folder.write("perf.data.weave", {reinterpret_cast<const char*>(data), size});
  return only_error([&] { report::to_text(analysis::make_report({{{path}}}), {}); });
}
