// Counts the processes of a tree with the BPF programs of bpf/processes.bpf.c. Those report on
// single threads, which this file sums into processes.
#include "base/error.h"
#include "counters/sources/processes.h"

#ifndef WEAVE_BPF_OBJECT

std::unique_ptr<weave::sources::Source> weave::sources::processes_by_bpf(const ProcessTree&,
                                                                         OnWakeup) {
  throw Error("this build lacks BPF; build with clang and libbpf");
}

#else

#include <bpf/bpf.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <unordered_map>
#include <utility>

#include "../bpf/processes.h"
#include "base/clock.h"
#include "base/embed.h"
#include "base/file.h"
#include "base/strings.h"
#include "counters/sources/bpf_programs.h"

WEAVE_EMBED(bpf_processes, WEAVE_BPF_OBJECT)

namespace weave::sources {
namespace {

static_assert(int{kProcessRss} == int{WEAVE_NR_TOTALS});
static_assert(sizeof(perfdata::OutsideWakeup) == sizeof(weave_wakeup));

struct Unmap {
  void operator()(weave_process_table* table) const { munmap(table, sizeof *table); }
};

constexpr const char* kTcpByTracepoints[] = {"on_send", "on_receive"};
constexpr const char* kTcpByFexit[] = {"after_sendmsg", "after_recvmsg"};
constexpr const char* kTcpByOldFexit[] = {"after_sendmsg", "after_old_recvmsg"};

BpfPrograms::Names choose_tcp_programs() {
  const KernelTypes kernel;
  if (kernel.has_tracepoint("sock_send_length")) return kTcpByTracepoints;
  if (kernel.count_arguments("tcp_recvmsg") == 6) return kTcpByOldFexit;
  return kTcpByFexit;
}

// The kernel keeps a process's resident size in counters for each CPU, which BPF cannot add up. So
// we ask /proc, which is slow: at the first interval for a process that has taken page faults, and
// so may have grown, and at the second for one that has only run.
constexpr uint64_t kGrowingRssIntervalNs = 50'000'000;
constexpr uint64_t kRssIntervalNs = 1'000'000'000;

// The programs tell us through a ring buffer when a thread of the tree starts or ends. We list the
// living threads in a table that is shared with the kernel, and each read runs a program that fills
// in their totals. A process's totals are the sum of its threads' increases, so they keep what an
// ended thread did.
class BpfProcesses : public Source {
 public:
  BpfProcesses(const ProcessTree& tree, OnWakeup on_wakeup) : on_wakeup_(std::move(on_wakeup)) {
    catalog_ = process_catalog();
    load_programs();
    map_table();
    table_->max_depth = tree.max_depth;
    open_rings();
    read_threads_fd_ = programs_->program_fd("read_threads");
    find_living_threads(tree);
  }

  void read(std::vector<Reading>& readings) override {
    // A process that has ended was kept until now, for the sake of its last readings.
    std::erase_if(processes_, [](const auto& entry) { return entry.second.threads == 0; });
    programs_->read_rings();
    if (std::exchange(have_threads_changed_, false)) list_threads_in_table();
    bpf_test_run_opts options{};
    options.sz = sizeof options;
    for (table_->first = 0; table_->first < table_->count; table_->first += WEAVE_THREADS_PER_RUN) {
      if (bpf_prog_test_run_opts(read_threads_fd_, &options) != 0)
        throw system_error("cannot run BPF");
    }
    const uint64_t now = now_ns();
    for (const weave_thread& thread : std::span(table_->threads).first(table_->count)) {
      if ((thread.flags & WEAVE_THREAD_READ) != 0) add_totals(thread);
    }
    for (auto& [pid, process] : processes_) {
      update_rss(pid, process, now);
      append_readings(pid, process, now, readings);
    }
  }

  std::string caveat() const override {
    if (table_->missed > 0) return fmt::format("{} threads were missed", table_->missed);
    if (table_->lost_wakeups > 0)
      return fmt::format("{} wake-ups from outside the job were lost", table_->lost_wakeups);
    return has_tcp_ ? "" : "no TCP bytes: this kernel has neither sock tracepoints nor fexit";
  }

 private:
  struct Process {
    // The start time of a process that began during the run, until its first reading. Otherwise 0.
    uint64_t born = 0;
    size_t threads = 0;
    std::string comm;
    std::array<uint64_t, WEAVE_NR_TOTALS> totals{};
    std::optional<uint64_t> rss;
    bool has_faulted = false;
    uint64_t rss_read_at = 0;
    std::optional<uint64_t> cpu_ns_at_rss;
  };

  // Not every kernel can count TCP bytes, and then we go without.
  void load_programs() {
    using Names = BpfPrograms::Names;
    for (const Names tcp_programs : {choose_tcp_programs(), Names()}) {
      try {
        programs_.emplace(bpf_processes(), tcp_programs);
        for (const char* name : tcp_programs) programs_->attach(name);
        has_tcp_ = !tcp_programs.empty();
        break;
      } catch (const Error&) {
        if (tcp_programs.empty()) throw;
      }
    }
    programs_->attach("on_free");
    programs_->attach("on_fork");
  }

  void map_table() {
    void* memory = mmap(nullptr, sizeof(weave_process_table), PROT_READ | PROT_WRITE, MAP_SHARED,
                        programs_->map_fd("table"), 0);
    if (memory == MAP_FAILED) throw system_error("cannot map the BPF table");
    table_.reset(static_cast<weave_process_table*>(memory));
  }

  void open_rings() {
    programs_->listen("changes", [this](Bytes thread) {
      apply_change(*reinterpret_cast<const weave_thread*>(thread.data()));
    });
    if (!on_wakeup_) return;
    programs_->listen("wakeups", [this](Bytes wakeup) {
      on_wakeup_(*reinterpret_cast<const perfdata::OutsideWakeup*>(wakeup.data()));
    });
    programs_->attach("on_waking");
  }

  // The iterator find_roots visits every task, and reports those of the processes in the map
  // `roots` as changes.
  void find_living_threads(const ProcessTree& tree) {
    for (const auto& [pid, depth] : living_members(tree))
      bpf_map_update_elem(programs_->map_fd("roots"), &pid, &depth, BPF_ANY);
    BpfPrograms::run_iterator(programs_->attach("find_roots"));
  }

  // The second number in statm is the resident size in pages. It is 0 once the process has exited.
  void update_rss(uint32_t pid, Process& process, uint64_t now) const {
    const uint64_t cpu_ns = process.totals[kProcessCpu];
    const uint64_t interval = process.has_faulted ? kGrowingRssIntervalNs : kRssIntervalNs;
    if (now - process.rss_read_at < interval || process.cpu_ns_at_rss == cpu_ns) return;
    process.has_faulted = false;
    process.rss_read_at = now;
    process.cpu_ns_at_rss = cpu_ns;
    const std::string statm = read_value(fmt::format("/proc/{}/statm", pid));
    std::string_view rest = statm;
    take_word(rest);
    const uint64_t pages = to_number(take_word(rest)).value_or(0);
    process.rss = pages > 0 ? std::optional(pages * page_size_) : std::nullopt;
  }

  void list_threads_in_table() {
    table_->count = 0;
    for (const auto& [task, thread] : threads_) {
      if (table_->count < WEAVE_MAX_THREADS) table_->threads[table_->count++] = thread;
    }
  }

  // A new process also gets a reading of 0 at its start, so that all that it has done is counted.
  void append_readings(uint32_t pid, Process& process, uint64_t now,
                       std::vector<Reading>& readings) const {
    const auto append = [&](uint32_t id, uint64_t time, uint64_t value) {
      readings.push_back({.of = {.id = id, .device = pid},
                          .time = time,
                          .value = value,
                          .instance = process.comm});
    };
    const uint64_t born = std::exchange(process.born, 0);
    for (uint32_t id = 0; id < WEAVE_NR_TOTALS; ++id) {
      const bool is_counted = id == kProcessCpu || (id >= kProcessTcpSent ? has_tcp_ : has_io_);
      if (!is_counted) continue;
      if (born != 0) append(id, born, 0);
      append(id, now, process.totals[id]);
    }
    if (process.rss) append(kProcessRss, now, *process.rss);
  }

  // Handles a thread that has started, was found running, or has ended.
  void apply_change(const weave_thread& thread) {
    have_threads_changed_ = true;
    if ((thread.flags & WEAVE_THREAD_DIED) == 0) {
      // If we missed the end of an earlier thread at this address, it is still listed.
      forget(thread.task);
      const auto [entry, is_new] = processes_.try_emplace(thread.pid);
      if (is_new && (thread.flags & WEAVE_THREAD_BORN) != 0) entry->second.born = thread.born;
      ++entry->second.threads;
      weave_thread& known = threads_[thread.task] = thread;
      std::ranges::fill(known.totals, 0);
    }
    add_totals(thread);
    if ((thread.flags & WEAVE_THREAD_DIED) != 0) forget(thread.task);
  }

  void forget(uint64_t task) {
    const auto known = threads_.find(task);
    if (known == threads_.end()) return;
    --processes_[known->second.pid].threads;
    threads_.erase(known);
  }

  // Adds to the process what the thread has done since we last saw it.
  void add_totals(const weave_thread& thread) {
    const auto known = threads_.find(thread.task);
    if (known == threads_.end() || known->second.born != thread.born) return;
    Process& process = processes_[thread.pid];
    for (size_t id = 0; id < WEAVE_NR_TOTALS; ++id) {
      __u64& last = known->second.totals[id];
      if (thread.totals[id] > last)
        process.totals[id] += thread.totals[id] - std::exchange(last, thread.totals[id]);
    }
    if (std::exchange(known->second.faults, thread.faults) != thread.faults)
      process.has_faulted = true;
    has_io_ = (thread.flags & WEAVE_THREAD_HAS_IO) != 0;
    if ((thread.flags & WEAVE_THREAD_LEADER) == 0) return;
    process.comm.assign(thread.comm, strnlen(thread.comm, sizeof thread.comm));
  }

  OnWakeup on_wakeup_;
  std::optional<BpfPrograms> programs_;
  std::unique_ptr<weave_process_table, Unmap> table_;
  int read_threads_fd_ = -1;
  bool has_tcp_ = false, has_io_ = false, have_threads_changed_ = false;
  // The living threads, by the address of their task_struct, with the totals that we saw last.
  std::unordered_map<uint64_t, weave_thread> threads_;
  std::map<uint32_t, Process> processes_;  // The key is the pid.
  uint64_t page_size_ = static_cast<uint64_t>(sysconf(_SC_PAGESIZE));
};

}  // namespace

std::unique_ptr<Source> processes_by_bpf(const ProcessTree& tree, OnWakeup on_wakeup) {
  return std::make_unique<BpfProcesses>(tree, std::move(on_wakeup));
}

}  // namespace weave::sources

#endif
