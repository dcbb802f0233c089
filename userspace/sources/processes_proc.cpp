#include <set>

#include "base/error.h"
#include "base/words.h"
#include "emit/adapter_api.h"
#include "sources/polled_file.h"
#include "sources/processes.h"

namespace weave::sources {
namespace {

// How stale the name and the size of a process that has not run may get.
constexpr uint64_t kRefreshNs = 1'000'000'000;
// Looking for new processes may take this share of the time.
constexpr uint64_t kScanShare = 100;

class ProcProcesses : public Source {
 public:
  explicit ProcProcesses(ProcessTree tree) : tree_(std::move(tree)) {
    catalogue_ = process_catalogue();
    const auto members = living_members(tree_);
    for (const std::string& name : list_folder("/proc")) {
      const uint32_t pid = to_number<uint32_t>(name).value_or(0);
      const auto member = members.find(pid);
      if (member == members.end()) {
        strangers_.insert(pid);
      } else if (const auto stat = stat_of(pid)) {
        add(pid, *stat, member->second, 0);
      }
    }
  }

  void read(std::vector<Reading>& readings) override {
    std::erase_if(all_, [](const auto& entry) { return entry.second.gone; });
    find_new();
    const uint64_t now = now_ns();
    for (auto& [pid, process] : all_) refresh(process, now);
    while (settle_reaped_children()) continue;

    for (auto& [pid, process] : all_) {
      const uint64_t born = std::exchange(process.born, 0);
      const auto put = [&, pid = pid, &process = process](uint32_t id, uint64_t value) {
        if (born != 0 && id != kProcessRss)
          readings.push_back({{id, 0, pid}, born, 0, process.comm});
        readings.push_back({{id, 0, pid}, now, value, process.comm});
      };
      put(kProcessCpu, process.cpu);
      if (process.rss != 0) put(kProcessRss, process.rss);
      for (uint32_t i = 0; process.has_io && i < process.own.size(); ++i) {
        process.own[i] += process.pending[i];
        process.pending[i] = 0;
        put(kProcessReadBytes + i, process.own[i]);
      }
    }
  }

  std::string caveat() const override {
    return "read from /proc, so without TCP bytes or processes too brief to be seen";
  }

 private:
  struct Process {
    uint32_t parent = 0;
    uint32_t depth = 0;
    uint64_t born = 0;  // Until its first reading, if it started during the run.
    clockid_t clock = 0;
    PolledFile name, statm, io;
    std::string comm;
    uint64_t refreshed = 0, cpu = 0, rss = 0;
    bool has_io = false, gone = false;
    ProcessIo raw{}, pending{}, own{};  // raw holds its reaped children's too.
  };

  static std::optional<ProcessStat> stat_of(uint32_t pid) {
    return parse_process_stat(read_value(fmt::format("/proc/{}/stat", pid)));
  }

  void add(uint32_t pid, const ProcessStat& stat, uint32_t depth, uint64_t born) {
    clockid_t clock = 0;
    if (clock_getcpuclockid(static_cast<pid_t>(pid), &clock) != 0) return;
    const auto file = [&](const char* name) {
      return PolledFile(fmt::format("/proc/{}/{}", pid, name));
    };
    all_[pid] = {stat.parent,  depth,         born,       clock,
                 file("comm"), file("statm"), file("io"), stat.comm};
  }

  void find_new() {
    // The last field is the latest pid handed out.
    const std::string_view load = trim(loadavg_.try_read().value_or(""));
    const std::string_view newest = load.substr(load.rfind(' ') + 1);
    const uint64_t start = now_ns();
    if (start < next_scan_ || (newest == newest_pid_ && !newest.empty())) return;
    newest_pid_ = newest;

    std::set<uint32_t> strangers;
    std::map<uint32_t, ProcessStat> fresh;
    for (const std::string& name : list_folder("/proc")) {
      const auto pid = to_number<uint32_t>(name);
      if (!pid || all_.contains(*pid)) continue;
      if (strangers_.contains(*pid)) {
        strangers.insert(*pid);
      } else if (const auto stat = stat_of(*pid)) {
        fresh[*pid] = *stat;
      }
    }
    // More than once, as pids wrap around and a child may come before its parent.
    while (
        std::erase_if(fresh, [&](const auto& entry) { return adopt(entry.first, entry.second); }))
      continue;
    for (const auto& [pid, stat] : fresh) strangers.insert(pid);
    strangers_ = std::move(strangers);
    scanned_at_ = start;
    next_scan_ = start + std::min((now_ns() - start) * kScanShare, kRefreshNs / 20);
  }

  bool adopt(uint32_t pid, const ProcessStat& stat) {
    const auto parent = all_.find(stat.parent);
    const bool orphan = tree_.adopter != 0 && stat.parent == tree_.adopter;
    if (parent == all_.end() && !orphan) return false;
    const uint32_t depth = orphan ? 2 : parent->second.depth + 1;
    if (depth > tree_.max_depth) return false;
    add(pid, stat, depth, std::clamp(stat.started * tick_ns_, scanned_at_, now_ns()));
    return true;
  }

  static bool read_cpu(Process& process) {
    timespec time{};
    if (clock_gettime(process.clock, &time) != 0) return false;
    const uint64_t cpu = static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec;
    return cpu >= std::exchange(process.cpu, std::max(cpu, process.cpu));  // Else a reused pid.
  }

  static void read_io(Process& process) {
    const auto io = parse_process_io(process.io.try_read().value_or(""));
    if (!io) return;
    process.has_io = true;
    for (size_t i = 0; i < io->size(); ++i) process.pending[i] += (*io)[i] - process.raw[i];
    process.raw = *io;
  }

  // A process that has not run has done no I/O.
  void refresh(Process& process, uint64_t now) const {
    const uint64_t before = process.cpu;
    if (!read_cpu(process) || (process.cpu == before && now - process.refreshed < kRefreshNs))
      return;
    process.refreshed = now;
    read_io(process);
    if (const auto name = process.name.try_read(); name && !name->empty())
      process.comm = name->substr(0, name->size() - 1);
    std::string_view sizes = process.statm.try_read().value_or("");
    take_word(sizes);
    process.rss = to_number(take_word(sizes)).value_or(0) * page_size_;
  }

  // A parent's /proc/PID/io takes in a child's when it reaps it, unless it ignores SIGCHLD. What
  // the child did after its last reading stays with the parent, so the tree's sum is right.
  bool settle_reaped_children() {
    bool any = false;
    for (auto& [pid, child] : all_) {
      if (child.gone || read_cpu(child)) continue;
      child.gone = any = true;
      auto parent = all_.find(child.parent);
      if (parent == all_.end()) continue;
      Process& heir = parent->second;
      if (heir.gone || !read_cpu(heir)) {
        // Its parent has gone too, and has handed this on in turn.
        if ((parent = living_ancestor(parent)) == all_.end()) continue;
        ProcessIo unseen = child.raw;
        for (size_t i = 0; i < unseen.size(); ++i)
          unseen[i] -= std::min(unseen[i], heir.pending[i]);
        take_back(heir, child.raw, true);
        take_back(parent->second, unseen, false);
      } else {
        take_back(heir, child.raw, false);
      }
    }
    return any;
  }

  std::map<uint32_t, Process>::iterator living_ancestor(std::map<uint32_t, Process>::iterator at) {
    for (size_t steps = all_.size(); at != all_.end() && !read_cpu(at->second); --steps)
      at = steps == 0 ? all_.end() : all_.find(at->second.parent);
    return at;
  }

  static void take_back(Process& parent, const ProcessIo& child, bool in_part) {
    read_io(parent);
    const bool inherited = std::ranges::equal(parent.pending, child, std::greater_equal());
    for (size_t i = 0; (inherited || in_part) && i < child.size(); ++i)
      parent.pending[i] -= std::min(parent.pending[i], child[i]);
  }

  ProcessTree tree_;
  std::map<uint32_t, Process> all_;
  std::set<uint32_t> strangers_;
  PolledFile loadavg_{"/proc/loadavg"};
  std::string newest_pid_;
  uint64_t scanned_at_ = now_ns();
  uint64_t next_scan_ = 0;
  uint64_t page_size_ = static_cast<uint64_t>(sysconf(_SC_PAGESIZE));
  uint64_t tick_ns_ = 1'000'000'000 / static_cast<uint64_t>(sysconf(_SC_CLK_TCK));
};

}  // namespace

std::unique_ptr<Source> processes_by_proc(const ProcessTree& tree) {
  return std::make_unique<ProcProcesses>(tree);
}

}  // namespace weave::sources
