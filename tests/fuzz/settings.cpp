// Any bytes as a configuration file, and as each kind of value that we parse from a flag.
#include "config/settings.h"

#include "analysis/time_window.h"
#include "fuzz/only_error.h"
#include "sources/counter_pattern.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace weave;
  static const Scratch folder;
  static const Words paths = config::all_paths();
  const std::string text(reinterpret_cast<const char*>(data), size);
  Warnings notes;
  only_error([&] { config::load(folder.write("settings", text), {}, notes); });
  only_error([&] { config::load("", {{paths[size % paths.size()], text, "flag"}}, notes); });
  only_error([&] { analysis::TimeWindow(text).within({1000, 2000}); });
  only_error([&] { analysis::parse_interval(text); });
  return only_error([&] { static_cast<void>(sources::CounterPattern(text)); });
}
