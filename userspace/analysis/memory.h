// What `perf weave mem` says: which kinds of memory each event's samples touched.
#pragma once

#include <optional>

#include "analysis/time_window.h"
#include "base/distribution.h"
#include "perfdata/census.h"

namespace weave::analysis {

enum class MemoryKey { kComm, kPid, kDso, kSymbol, kNode };
inline constexpr const char* kMemoryKeyNames[] = {"comm", "pid", "dso", "symbol", "node"};

struct MemoryOptions {
  std::string iomem;  // Empty to find the map by the recording.
  bool tree = false;
  std::vector<MemoryKey> keys;
  TimeWindow window;
  uint64_t interval = 0;  // ns; 0 for none.
};

struct MemoryRow {
  std::string type;  // In a tree, "START-END : LABEL".
  uint64_t count = 0;
  Distribution latency;  // Of the samples that have a weight.

  size_t depth = 0;
  std::vector<std::string> keys;  // As in the options. Empty where unknown.
  uint64_t interval_start = 0;    // On perf's clock.
  uint64_t interval_samples = 0;
};

struct MemoryEvent {
  std::string name;
  bool by_latency = false;  // It samples only loads slower than a threshold.
  uint64_t samples = 0;
  std::vector<MemoryRow> types;
  std::vector<MemoryRow> tree;       // If asked for.
  std::vector<MemoryRow> breakdown;  // By the keys and the interval, if asked for.
};

struct MemoryReport {
  MemoryOptions options;
  std::string map_source;
  uint64_t start = 0;  // Of the first interval.
  std::vector<MemoryEvent> events;
  std::vector<perfdata::Loss> losses;
  Warnings warnings;
};

MemoryReport make_memory_report(const std::string& path, const MemoryOptions& options);

}  // namespace weave::analysis
