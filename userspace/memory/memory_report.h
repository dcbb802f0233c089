// The result of `perf weave mem`: which kinds of memory each event's samples touched.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/distribution.h"
#include "base/error.h"
#include "base/time_window.h"
#include "perfdata/loss.h"

namespace weave::memory {

// What --sort can break the samples down by.
enum class MemoryKey { kComm, kPid, kDso, kSymbol, kNode };
inline constexpr const char* kMemoryKeyNames[] = {"comm", "pid", "dso", "symbol", "node"};

struct MemoryOptions {
  std::string iomem;  // If this path is empty, the recording's own map is looked for.
  bool tree = false;
  std::vector<MemoryKey> keys;
  TimeWindow window;
  uint64_t interval = 0;  // This is in ns. With 0, the samples are not divided by time.
};

struct MemoryRow {
  std::string type;  // In a tree, this is "START-END : LABEL".
  uint64_t count = 0;
  Distribution latency;  // It covers only the samples that have a weight.

  // Only the rows of a tree have a depth.
  size_t depth = 0;

  // Only the rows of a breakdown have these.
  std::vector<std::string> keys;  // There is one for each key in the options, empty if unknown.
  uint64_t interval_start = 0;    // This is on perf's clock.
  uint64_t interval_samples = 0;  // This is the sum of the counts of the interval's rows.
};

struct MemoryEvent {
  std::string name;
  bool by_latency = false;  // Whether it samples only loads slower than a threshold.
  uint64_t samples = 0;
  std::vector<MemoryRow> types;
  std::vector<MemoryRow> tree;       // This is empty unless the options ask for a tree.
  std::vector<MemoryRow> breakdown;  // This is empty unless they have keys or an interval.
};

struct MemoryReport {
  MemoryOptions options;
  std::string map_source;
  uint64_t start = 0;  // This is when the first interval starts.
  std::vector<MemoryEvent> events;
  std::vector<perfdata::Loss> losses;
  Warnings warnings;
};

MemoryReport make_memory_report(const std::string& path, const MemoryOptions& options);

}  // namespace weave::memory
