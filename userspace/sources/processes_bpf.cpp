// Loads bpf/processes.bpf.c, and sums its threads into processes.
#include "base/error.h"
#include "sources/processes.h"

#ifndef WEAVE_BPF_OBJECT

std::unique_ptr<weave::sources::Source> weave::sources::processes_by_bpf(const ProcessTree&,
                                                                         OnWakeup) {
  throw Error("this build lacks BPF; build with clang and libbpf");
}

#else

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/mman.h>

#include <unordered_map>

#include "../bpf/processes.h"
#include "base/embed.h"
#include "base/file.h"
#include "emit/adapter_api.h"

WEAVE_EMBED(bpf_processes, WEAVE_BPF_OBJECT)

namespace weave::sources {
namespace {

static_assert(int{kProcessRss} == int{WEAVE_NR_TOTALS});
static_assert(sizeof(side::Wakeup) == sizeof(weave_wakeup));

using Names = std::vector<const char*>;

class Programs {
 public:
  // With the optional programs that are named. Throws Error.
  explicit Programs(const Names& optional)
      : object_(bpf_object__open_mem(bpf_processes().data(), bpf_processes().size(), nullptr),
                bpf_object__close) {
    if (!object_) throw system_error("cannot open the BPF programs");
    for (const char* name : optional) bpf_program__set_autoload(program(name), true);
    if (bpf_object__load(object_.get()) != 0) {
      if (errno == EPERM) throw Error("BPF needs root");
      if (errno == EACCES) throw Error("this kernel's verifier refuses our BPF programs");
      throw system_error("BPF needs Linux 5.17 with BTF");
    }
    for (const char* name : optional) attach(name);
    attach("on_free");
    attach("on_fork");
  }

  bpf_program* program(const char* name) const {
    return bpf_object__find_program_by_name(object_.get(), name);
  }
  int map(const char* name) const { return bpf_object__find_map_fd_by_name(object_.get(), name); }

  bpf_link* attach(const char* name) {
    bpf_link* link = bpf_program__attach(program(name));
    if (link == nullptr) throw system_error(fmt::format("cannot attach the BPF program {}", name));
    return links_.emplace_back(link, bpf_link__destroy).get();
  }

 private:
  std::unique_ptr<bpf_object, void (*)(bpf_object*)> object_;
  std::vector<std::unique_ptr<bpf_link, int (*)(bpf_link*)>> links_;
};

class BpfProcesses : public Source {
 public:
  BpfProcesses(const ProcessTree& tree, OnWakeup on_wakeup) : on_wakeup_(std::move(on_wakeup)) {
    catalogue_ = process_catalogue();
    load();
    void* memory = mmap(nullptr, sizeof(weave_process_table), PROT_READ | PROT_WRITE, MAP_SHARED,
                        programs_->map("table"), 0);
    if (memory == MAP_FAILED) throw system_error("cannot map the BPF table");
    table_.reset(static_cast<weave_process_table*>(memory));
    table_->max_depth = tree.max_depth;
    const auto on_change = [](void* self, void* thread, size_t /*size*/) {
      static_cast<BpfProcesses*>(self)->take_change(*static_cast<weave_thread*>(thread));
      return 0;
    };
    changes_.reset(ring_buffer__new(programs_->map("changes"), on_change, this, nullptr));
    if (!changes_) throw system_error("cannot map the BPF ring");
    const auto take_wakeup = [](void* self, void* wakeup, size_t /*size*/) {
      static_cast<BpfProcesses*>(self)->on_wakeup_(*static_cast<side::Wakeup*>(wakeup));
      return 0;
    };
    if (on_wakeup_ &&
        ring_buffer__add(changes_.get(), programs_->map("wakeups"), take_wakeup, this) == 0)
      programs_->attach("on_waking");
    reader_ = bpf_program__fd(programs_->program("read_threads"));

    for (const auto& [pid, depth] : living_members(tree))
      bpf_map_update_elem(programs_->map("roots"), &pid, &depth, BPF_ANY);
    const Fd walk(bpf_iter_create(bpf_link__fd(programs_->attach("find_roots"))));
    char nothing = 0;
    while (::read(walk.get(), &nothing, 1) < 0) {
      if (errno != EAGAIN && errno != EINTR) throw system_error("cannot walk the tasks with BPF");
    }
  }

  void read(std::vector<Reading>& readings) override {
    std::erase_if(processes_, [](const auto& entry) { return entry.second.threads == 0; });
    ring_buffer__consume(changes_.get());
    if (std::exchange(members_changed_, false)) {
      table_->count = 0;
      for (const auto& [task, thread] : threads_) {
        if (table_->count < WEAVE_MAX_THREADS) table_->threads[table_->count++].task = task;
      }
    }
    bpf_test_run_opts options{};
    options.sz = sizeof options;
    if (bpf_prog_test_run_opts(reader_, &options) != 0) throw system_error("cannot run BPF");
    const uint64_t now = now_ns();
    for (const weave_thread& thread : std::span(table_->threads).first(table_->count)) {
      if ((thread.flags & WEAVE_THREAD_READ) != 0) take_totals(thread);
    }

    for (auto& [pid, process] : processes_) {
      const uint64_t born = std::exchange(process.born, 0);
      for (uint32_t id = 0; id < WEAVE_NR_TOTALS; ++id) {
        if (id != kProcessCpu && !(id >= kProcessTcpSent ? has_tcp_ : has_io_)) continue;
        if (born != 0) readings.push_back({{id, 0, pid}, born, 0, process.comm});
        readings.push_back({{id, 0, pid}, now, process.totals[id], process.comm});
      }
      if (process.rss) readings.push_back({{kProcessRss, 0, pid}, now, process.rss, process.comm});
    }
  }

  std::string caveat() const override {
    if (table_->missed > 0) return fmt::format("{} threads were missed", table_->missed);
    return has_tcp_ ? "" : "no TCP bytes: this kernel has neither sock tracepoints nor fexit";
  }

 private:
  struct Process {
    uint64_t born = 0;  // Until its first reading, if it started during the run.
    size_t threads = 0;
    std::string comm;
    std::array<uint64_t, WEAVE_NR_TOTALS> totals{};
    std::optional<uint64_t> rss;
  };
  struct Unmap {
    void operator()(weave_process_table* table) const { munmap(table, sizeof *table); }
  };

  void load() {
    libbpf_set_print(getenv("LIBBPF_LOG_LEVEL") == nullptr
                         ? nullptr
                         : +[](libbpf_print_level, const char* format, va_list arguments) {
                             return vfprintf(stderr, format, arguments);
                           });
    for (const Names& tcp : {Names{"on_send", "on_receive"}, {"after_sendmsg", "after_recvmsg"}}) {
      try {
        programs_ = std::make_unique<Programs>(tcp);
        has_tcp_ = true;
        return;
      } catch (const Error&) {
        continue;
      }
    }
    programs_ = std::make_unique<Programs>(Names());
  }

  void take_change(const weave_thread& thread) {
    members_changed_ = true;
    if ((thread.flags & WEAVE_THREAD_DIED) == 0) {
      forget(thread.task);  // If its end was missed.
      const auto [entry, is_new] = processes_.try_emplace(thread.pid);
      if (is_new && (thread.flags & WEAVE_THREAD_BORN) != 0) entry->second.born = thread.born;
      ++entry->second.threads;
      weave_thread& known = threads_[thread.task] = thread;
      std::ranges::fill(known.totals, 0);
    }
    take_totals(thread);
    if ((thread.flags & WEAVE_THREAD_DIED) != 0) forget(thread.task);
  }

  void forget(uint64_t task) {
    if (const auto gone = threads_.extract(task)) --processes_[gone.mapped().pid].threads;
  }

  void take_totals(const weave_thread& thread) {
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
  std::unique_ptr<Programs> programs_;
  std::unique_ptr<weave_process_table, Unmap> table_;
  std::unique_ptr<ring_buffer, void (*)(ring_buffer*)> changes_{nullptr, ring_buffer__free};
  int reader_ = -1;
  bool has_tcp_ = false, has_io_ = false, members_changed_ = false;
  std::unordered_map<uint64_t, weave_thread> threads_;
  std::map<uint32_t, Process> processes_;
  uint64_t page_size_ = static_cast<uint64_t>(sysconf(_SC_PAGESIZE));
};

}  // namespace

std::unique_ptr<Source> processes_by_bpf(const ProcessTree& tree, OnWakeup on_wakeup) {
  return std::make_unique<BpfProcesses>(tree, std::move(on_wakeup));
}

}  // namespace weave::sources

#endif
