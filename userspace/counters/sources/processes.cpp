#include "counters/sources/processes.h"

#include <algorithm>

#include "base/error.h"
#include "base/file.h"
#include "base/strings.h"

namespace weave::sources {

Catalog process_catalog() {
  Catalog catalog;
  catalog.pmu = "weave_process";
  catalog.description = "the job's processes";
  catalog.per_process = true;
  catalog.add("cpu_time", "s", "CPU time of all its threads", Kind::kCounter, -9);
  catalog.add("read_bytes", "bytes", "Bytes that it had read from storage");
  catalog.add("write_bytes", "bytes", "Bytes that it wrote, or left to be written, to storage");
  catalog.add("read_chars", "bytes", "Bytes from read() and the like: page cache and pipes too");
  catalog.add("write_chars", "bytes", "Bytes to write() and the like: page cache and pipes too");
  catalog.add("tcp_sent", "bytes", "TCP payload sent; needs BPF");
  catalog.add("tcp_received", "bytes", "TCP payload received; needs BPF");
  catalog.add("rss", "bytes", "Resident memory", Kind::kGauge);
  return catalog;
}

std::optional<ProcessStat> parse_process_stat(std::string_view text) {
  // proc(5) numbers the fields from 1.
  constexpr int kParentField = 4, kStartTimeField = 22;
  // The name may hold spaces, parentheses and newlines, so it ends only at the last ')'.
  const size_t open = text.find('(');
  const size_t close = text.rfind(')');
  if (close == std::string_view::npos || open >= close) return std::nullopt;
  std::string_view rest = text.substr(close + 1);
  const std::string_view state = take_word(rest);
  const auto parent = to_number<uint32_t>(take_word(rest));
  for (int field = kParentField + 1; field < kStartTimeField; ++field) take_word(rest);
  const auto started = to_number(take_word(rest));
  if (!parent || !started) return std::nullopt;
  return ProcessStat{.comm = std::string(text.substr(open + 1, close - open - 1)),
                     .state = state[0],
                     .parent = *parent,
                     .started = *started};
}

std::optional<ProcessStat> read_process_stat(uint32_t pid) {
  return parse_process_stat(read_value(fmt::format("/proc/{}/stat", pid)));
}

std::optional<ProcessIo> parse_process_io(std::string_view text) {
  constexpr std::string_view kKeys[] = {"read_bytes:", "write_bytes:", "rchar:", "wchar:"};
  ProcessIo io{};
  size_t found = 0;
  while (!text.empty()) {
    const auto* key = std::ranges::find(kKeys, take_word(text));
    const auto value = to_number(take_word(text));
    if (key == std::end(kKeys) || !value) continue;
    io[static_cast<size_t>(key - kKeys)] = *value;
    ++found;
  }
  return found == io.size() ? std::optional(io) : std::nullopt;
}

std::vector<uint32_t> all_pids() {
  std::vector<uint32_t> pids;
  // list_folder() sorts numbers by their value.
  for (const std::string& name : list_folder("/proc")) {
    if (const auto pid = to_number<uint32_t>(name)) pids.push_back(*pid);
  }
  return pids;
}

// The search is breadth first, so a process that descends from two roots gets its least depth.
std::map<uint32_t, uint32_t> living_members(const ProcessTree& tree) {
  std::multimap<uint32_t, uint32_t> children;
  for (const uint32_t pid : all_pids()) {
    if (const auto stat = read_process_stat(pid)) children.emplace(stat->parent, pid);
  }
  std::map<uint32_t, uint32_t> depths;
  std::vector<uint32_t> queue = tree.roots;
  for (const uint32_t root : tree.roots) depths[root] = 0;
  for (size_t i = 0; i < queue.size(); ++i) {
    const uint32_t depth = depths[queue[i]];
    if (depth == tree.max_depth) continue;
    for (auto [child, end] = children.equal_range(queue[i]); child != end; ++child) {
      if (depths.try_emplace(child->second, depth + 1).second) queue.push_back(child->second);
    }
  }
  return depths;
}

}  // namespace weave::sources
