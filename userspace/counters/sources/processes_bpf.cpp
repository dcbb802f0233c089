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
#include <bpf/libbpf.h>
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

WEAVE_EMBED(bpf_processes, WEAVE_BPF_OBJECT)

namespace weave::sources {
namespace {

static_assert(int{kProcessRss} == int{WEAVE_NR_TOTALS});
static_assert(sizeof(perfdata::OutsideWakeup) == sizeof(weave_wakeup));

struct Release {
  void operator()(bpf_object* object) const { bpf_object__close(object); }
  void operator()(bpf_link* link) const { bpf_link__destroy(link); }
  void operator()(ring_buffer* rings) const { ring_buffer__free(rings); }
  void operator()(weave_process_table* table) const { munmap(table, sizeof *table); }
};
template <class T>
using Owned = std::unique_ptr<T, Release>;

constexpr const char* kTcpByTracepoints[] = {"on_send", "on_receive"};
constexpr const char* kTcpByFexit[] = {"after_sendmsg", "after_recvmsg"};
using ProgramNames = std::span<const char* const>;

// The BPF object, loaded into the kernel, and the links that keep its programs attached.
class Programs {
 public:
  // Loads and attaches the programs that follow forks and exits, and also `tcp_programs`. Throws
  // Error.
  explicit Programs(ProgramNames tcp_programs)
      : object_(bpf_object__open_mem(bpf_processes().data(), bpf_processes().size(), nullptr)) {
    if (!object_) throw system_error("cannot open the BPF programs");
    for (const char* name : tcp_programs) bpf_program__set_autoload(program(name), true);
    if (bpf_object__load(object_.get()) != 0) {
      if (errno == EPERM) throw Error("BPF needs root");
      if (errno == EACCES) throw Error("this kernel's verifier refuses our BPF programs");
      throw system_error("BPF needs Linux 5.17 with BTF");
    }
    for (const char* name : tcp_programs) attach(name);
    attach("on_free");
    attach("on_fork");
  }

  bpf_program* program(const char* name) const {
    return bpf_object__find_program_by_name(object_.get(), name);
  }
  int map_fd(const char* name) const {
    return bpf_object__find_map_fd_by_name(object_.get(), name);
  }

  bpf_link* attach(const char* name) {
    bpf_link* link = bpf_program__attach(program(name));
    if (link == nullptr) throw system_error(fmt::format("cannot attach the BPF program {}", name));
    return links_.emplace_back(link).get();
  }

 private:
  Owned<bpf_object> object_;
  std::vector<Owned<bpf_link>> links_;
};

// libbpf's messages would only confuse a user who falls back to /proc, so they are off by default.
void set_up_libbpf_log() {
  const libbpf_print_fn_t to_stderr = [](libbpf_print_level, const char* format,
                                         va_list arguments) {
    return vfprintf(stderr, format, arguments);
  };
  libbpf_set_print(getenv("LIBBPF_LOG_LEVEL") != nullptr ? to_stderr : nullptr);
}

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
    read_threads_fd_ = bpf_program__fd(programs_->program("read_threads"));
    find_living_threads(tree);
  }

  void read(std::vector<Reading>& readings) override {
    // A process that has ended was kept until now, for the sake of its last readings.
    std::erase_if(processes_, [](const auto& entry) { return entry.second.threads == 0; });
    ring_buffer__consume(rings_.get());
    if (std::exchange(have_threads_changed_, false)) list_threads_in_table();
    bpf_test_run_opts options{};
    options.sz = sizeof options;
    if (bpf_prog_test_run_opts(read_threads_fd_, &options) != 0)
      throw system_error("cannot run BPF");
    const uint64_t now = now_ns();
    for (const weave_thread& thread : std::span(table_->threads).first(table_->count)) {
      if ((thread.flags & WEAVE_THREAD_READ) != 0) add_totals(thread);
    }
    for (auto& [pid, process] : processes_) append_readings(pid, process, now, readings);
  }

  std::string caveat() const override {
    if (table_->missed > 0) return fmt::format("{} threads were missed", table_->missed);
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
  };

  // Not every kernel can count TCP bytes, so we try each way of doing it, and then go without.
  void load_programs() {
    set_up_libbpf_log();
    for (const ProgramNames tcp_programs : {ProgramNames(kTcpByTracepoints), {kTcpByFexit}}) {
      try {
        programs_.emplace(tcp_programs);
        has_tcp_ = true;
        return;
      } catch (const Error&) {
        continue;
      }
    }
    programs_.emplace(ProgramNames());
  }

  void map_table() {
    void* memory = mmap(nullptr, sizeof(weave_process_table), PROT_READ | PROT_WRITE, MAP_SHARED,
                        programs_->map_fd("table"), 0);
    if (memory == MAP_FAILED) throw system_error("cannot map the BPF table");
    table_.reset(static_cast<weave_process_table*>(memory));
  }

  void open_rings() {
    const auto on_change = [](void* self, void* thread, size_t /*size*/) {
      static_cast<BpfProcesses*>(self)->apply_change(*static_cast<weave_thread*>(thread));
      return 0;
    };
    rings_.reset(ring_buffer__new(programs_->map_fd("changes"), on_change, this, nullptr));
    if (!rings_) throw system_error("cannot map the BPF ring");
    const auto on_wakeup = [](void* self, void* wakeup, size_t /*size*/) {
      static_cast<BpfProcesses*>(self)->on_wakeup_(*static_cast<perfdata::OutsideWakeup*>(wakeup));
      return 0;
    };
    if (on_wakeup_ &&
        ring_buffer__add(rings_.get(), programs_->map_fd("wakeups"), on_wakeup, this) == 0)
      programs_->attach("on_waking");
  }

  // The iterator find_roots visits every task, and reports those of the processes in the map
  // `roots` as changes. It prints nothing, so a read returns only when it has finished.
  void find_living_threads(const ProcessTree& tree) {
    for (const auto& [pid, depth] : living_members(tree))
      bpf_map_update_elem(programs_->map_fd("roots"), &pid, &depth, BPF_ANY);
    const Fd iterator(bpf_iter_create(bpf_link__fd(programs_->attach("find_roots"))));
    char unused = 0;
    while (::read(iterator.get(), &unused, 1) < 0) {
      if (errno != EAGAIN && errno != EINTR) throw system_error("cannot walk the tasks with BPF");
    }
  }

  void list_threads_in_table() {
    table_->count = 0;
    for (const auto& [task, thread] : threads_) {
      if (table_->count < WEAVE_MAX_THREADS) table_->threads[table_->count++].task = task;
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
    has_io_ = (thread.flags & WEAVE_THREAD_HAS_IO) != 0;
    if ((thread.flags & WEAVE_THREAD_LEADER) == 0) return;
    process.comm.assign(thread.comm, strnlen(thread.comm, sizeof thread.comm));
    process.rss.reset();
    if ((thread.flags & WEAVE_THREAD_HAS_RSS) != 0 && thread.rss_pages > 0)
      process.rss = static_cast<uint64_t>(thread.rss_pages) * page_size_;
  }

  OnWakeup on_wakeup_;
  std::optional<Programs> programs_;
  Owned<weave_process_table> table_;
  Owned<ring_buffer> rings_;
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
