// Feeds the same arbitrary bytes to every parser of a file in /proc or /sys that the sources have.
#include "counters/sources/gpu_metrics.h"
#include "counters/sources/host.h"
#include "counters/sources/pmu_event.h"
#include "counters/sources/processes.h"
#include "counters/sources/uncore_table.h"
#include "fuzz/only_error.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace weave;
  using namespace weave::sources;
  static const Scratch root;
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  for (const char* file : {"proc/net/dev", "proc/diskstats", "proc/stat", "proc/meminfo",
                           "proc/pressure/io", "proc/cpuinfo", "pmu/format/event"})
    root.write(file, text);
  const auto read = [](const std::unique_ptr<Source>& source) {
    std::vector<Reading> readings;
    source->read(readings);
  };
  only_error([&] { read(network(root.path())); });
  only_error([&] { read(disks({}, root.path())); });
  only_error([&] { read(sources::system(root.path())); });
  only_error(
      [&] { PmuEvent({.name = "pmu", .folder = root.path() + "/pmu", .root = ""}, "event=0x1f"); });
  CpuModel::find(root.path());
  parse_process_stat(text);
  parse_process_io(text);
  return only_error([&] { parse_gpu_metrics(std::as_bytes(std::span(text))); });
}
