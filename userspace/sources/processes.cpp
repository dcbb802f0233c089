#include "sources/processes.h"

#include "base/error.h"
#include "base/file.h"
#include "base/words.h"

namespace weave::sources {

Catalogue process_catalogue() {
  Catalogue all;
  all.pmu = "weave_process";
  all.description = "the job's processes";
  all.per_process = true;
  all.add("cpu_time", "s", "CPU time of all its threads", Kind::kCounter, -9);
  all.add("read_bytes", "bytes", "Bytes that it had read from storage");
  all.add("write_bytes", "bytes", "Bytes that it wrote, or left to be written, to storage");
  all.add("read_chars", "bytes", "Bytes from read() and the like: page cache and pipes too");
  all.add("write_chars", "bytes", "Bytes to write() and the like: page cache and pipes too");
  all.add("tcp_sent", "bytes", "TCP payload sent; needs BPF");
  all.add("tcp_received", "bytes", "TCP payload received; needs BPF");
  all.add("rss", "bytes", "Resident memory", Kind::kGauge);
  return all;
}

std::optional<ProcessStat> parse_process_stat(std::string_view text) {
  // The name may hold spaces, parentheses and newlines.
  const size_t open = text.find('(');
  const size_t close = text.rfind(')');
  if (close == std::string_view::npos || open >= close) return std::nullopt;
  std::string_view rest = text.substr(close + 1);
  const std::string_view state = take_word(rest);
  const auto parent = to_number<uint32_t>(take_word(rest));
  for (int field = 5; field < 22; ++field) take_word(rest);
  const auto started = to_number(take_word(rest));
  if (!parent || !started) return std::nullopt;
  return ProcessStat{std::string(text.substr(open + 1, close - open - 1)), state[0], *parent,
                     *started};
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

std::map<uint32_t, uint32_t> living_members(const ProcessTree& tree) {
  std::multimap<uint32_t, uint32_t> children;
  for (const std::string& name : list_folder("/proc")) {
    const auto pid = to_number<uint32_t>(name);
    if (!pid) continue;
    if (const auto stat = parse_process_stat(read_value("/proc/" + name + "/stat")))
      children.emplace(stat->parent, *pid);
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
