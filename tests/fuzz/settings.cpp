// Feeds arbitrary bytes to the parser of configuration files, and to each parser of a flag's value.
// Each must either succeed or throw Error.
#include "config/settings.h"

#include "base/time_window.h"
#include "catalog/counter_pattern.h"
#include "fuzz/only_error.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace weave;
  static const Scratch folder;
  static const std::vector<std::string> paths = config::all_paths();
  const std::string text(reinterpret_cast<const char*>(data), size);
  const config::Assignment flag = {
      .path = paths[size % paths.size()], .value = text, .origin = "flag"};
  Warnings notes;
  only_error([&] { config::load(folder.write("settings", text), {}, notes); });
  only_error([&] { config::load("", {flag}, notes); });
  only_error([&] { TimeWindow(text).within({1000, 2000}); });
  only_error([&] { parse_interval(text); });
  return only_error([&] { static_cast<void>(catalog::CounterPattern(text)); });
}
