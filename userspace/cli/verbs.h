// Each verb is a function in a file of its own that returns the exit status. main.cpp alone
// parses the command line, because CLI11 is slow to compile.
#pragma once

#include <string>
#include <vector>

#include "analysis/memory.h"
#include "analysis/report.h"

namespace weave::cli {

struct ReadOptions {
  std::string input = "perf.data";
  bool json = false;
  size_t top = 15;
};

struct ServeOptions {
  bool simulate = false;
  unsigned gpus = 2;
  unsigned interval_ms = 10;
  Words events, gpu_metrics;
};

struct StatOptions {
  Words groups, events, gpu_metrics;
  unsigned interval_ms = 1000;
  bool csv = false, json = false;
};

struct ExportOptions {
  analysis::ReportOptions of;
  std::string output;
  bool idle = false;
};

struct ListOptions {
  std::vector<std::string> patterns;
  bool json = false;
};

inline constexpr int kFailure = 1;
inline constexpr int kWrongUsage = 2;

int doctor(const std::string& root, bool json);
int export_to(const ExportOptions& options);
int info(const ReadOptions& options);
int mem(const ReadOptions& options, const analysis::MemoryOptions& memory);
int mem_record(const std::vector<std::string>& perf_arguments);
int list(const ListOptions& options);
int record(const std::vector<std::string>& arguments);
int report(const ReadOptions& options, const analysis::ReportOptions& of, const Words& diff);
int serve(const ServeOptions& options);
int stat(const StatOptions& options, const Words& command);

// The result goes to stdout, and then the warnings to stderr, where they are the last thing seen.
void print(const std::string& result, const Warnings& warnings);

}  // namespace weave::cli
