// The output of `rocprofv3 --output-format csv`: a folder with one table for each kind of record
// and each process. The tables may have been saved again by a spreadsheet.
#include <deque>
#include <map>
#include <set>
#include <utility>

#include "base/flat_map.h"
#include "base/saved_text.h"
#include "base/strings.h"
#include "import/amd.h"
#include "import/csv_table.h"
#include "import/formats.h"
#include "import/importer.h"

namespace weave::importers {
namespace {

using timeline::GpuEvent;

enum class TableKind { kCalls, kKernels, kCounters, kCopies, kAgents, kOther };

// Most tables do not name their process. Only calls tell a thread's process, kernels then tell the
// process of a copy, and agents are named for the processes that turned out to use them.
constexpr TableKind kReadingOrder[] = {TableKind::kCalls, TableKind::kKernels, TableKind::kCounters,
                                       TableKind::kCopies, TableKind::kAgents};

TableKind kind_of(const CsvTable& table) {
  if (table.has("productname")) return TableKind::kAgents;
  if (table.has("countername")) return TableKind::kCounters;
  if (table.has("kernelname")) return TableKind::kKernels;
  if (table.has("direction")) return TableKind::kCopies;
  return table.has("function") ? TableKind::kCalls : TableKind::kOther;
}

uint32_t id_in(const CsvTable& table, std::string_view column) {
  return static_cast<uint32_t>(table.number(column));
}

uint32_t id_in(const CsvTable& table, std::string_view column, uint32_t otherwise) {
  return static_cast<uint32_t>(table.number_or(column, otherwise));
}

// Spreadsheets keep 15 digits, and the timestamps of a host that has been up for 12 days have 16.
// So a table is suspect if all its timestamps have that many digits and end in 0.
class RoundingCheck {
 public:
  void add(uint64_t time) {
    constexpr uint64_t kSixteenDigits = 1'000'000'000'000'000;
    ++times_;
    if (time >= kSixteenDigits && time % 10 == 0) ++round_times_;
  }

  // A device's clock steps by tens, so one untouched file in ten looks like this too. That is why
  // the table is refused only if a spreadsheet has evidently saved it.
  void report(const CsvTable& table, Importer& importer) const {
    if (times_ == 0 || times_ != round_times_) return;
    const std::string message =
        table.path() +
        ": every timestamp ends in 0, as after a spreadsheet has rounded them to 15 digits";
    if (table.was_saved_again()) throw Error("{}. Use the file that rocprofv3 wrote.", message);
    importer.warn(message);
  }

 private:
  uint64_t times_ = 0, round_times_ = 0;
};

// The tables that rocprofv3 wrote for one process, and what they have shown so far. They share a
// folder and the number at the start of their names, as in 1234_kernel_trace.csv. `rocpd convert`
// puts several processes into one table, and tells them apart by the column Guid.
struct Run {
  bool has_guid = false;
  std::optional<uint32_t> pid_in_name;
  std::map<uint32_t, uint32_t> pid_of_thread;
  std::set<uint32_t> calling_pids, gpu_pids;
  std::set<uint32_t> used_agents;
  bool numbers_by_type = false;  // Agents are written as in "GPU 0", and not as in "Agent 4".
  uint32_t listed_gpus = 0;
  std::set<uint32_t> named_agents;

  // The run's process if it has shown exactly one, and otherwise 0.
  uint32_t only_pid() const {
    const std::set<uint32_t>& pids = calling_pids.empty() ? gpu_pids : calling_pids;
    return pids.size() == 1 ? *pids.begin() : 0;
  }

  uint32_t guess_pid(uint32_t tid) const {
    if (const auto known = pid_of_thread.find(tid); known != pid_of_thread.end())
      return known->second;
    if (tid == 0 || (has_guid && only_pid() != 0)) return only_pid();
    return has_guid ? tid : pid_in_name.value_or(tid);
  }

  uint32_t use_agent(const CsvTable& table, std::string_view column) {
    numbers_by_type = numbers_by_type || table.text(column).starts_with("GPU");
    return *used_agents.insert(id_in(table, column)).first;
  }
};

class FolderReader {
 public:
  FolderReader(Importer& importer, bool has_counters, bool has_one_table)
      : importer_(importer), has_counters_(has_counters), has_one_table_(has_one_table) {}

  void read(CsvTable& table) {
    importer_.begin_file(table.path(), "line");
    RoundingCheck rounding;
    std::string first_fault;
    bool has_good_row = false;
    for (bool has_row = true; has_row;) {
      try {
        has_row = table.next_row();
        if (has_row) add_row(table, rounding);
        has_good_row = has_good_row || has_row;
      } catch (const BadRow& fault) {
        if (first_fault.empty()) first_fault = fault.what();
        count_bad_row(table);
      }
    }
    if (!first_fault.empty()) {
      if (!has_good_row && has_one_table_) throw Error("{}", first_fault);
      importer_.warn(first_fault + ". Such rows were left out.");
    }
    importer_.note_damage(table.damage());
    rounding.report(table, importer_);
  }

 private:
  // The columns that every table but that of agents has.
  struct Timing {
    uint64_t correlation, start, end;
  };

  void count_bad_row(const CsvTable& table) {
    constexpr const char* kStreams[] = {"API calls", "kernels", "counter values", "copies",
                                        "agents"};
    importer_.set_position(table.line());
    importer_.count_lost(kStreams[static_cast<size_t>(kind_of(table))],
                         "a row that cannot be read");
    if (table.is_in_last_line())
      importer_.note_cut(fmt::format("is cut off or damaged in its last line, {}", table.line()));
  }

  void add_row(const CsvTable& table, RoundingCheck& rounding) {
    importer_.set_position(table.line());
    const TableKind kind = kind_of(table);
    Run& run = run_of(table);
    if (kind == TableKind::kAgents) return add_agent(table, run);
    const Timing timing = {.correlation = table.number_or("correlationid", 0),
                           .start = table.number("starttimestamp"),
                           .end = table.number("endtimestamp")};
    rounding.add(timing.start);
    rounding.add(timing.end);
    if (kind == TableKind::kCalls) {
      add_call(table, timing, run);
    } else if (kind == TableKind::kCopies) {
      add_copy(table, timing, run);
    } else {
      add_kernel(table, timing, run);
    }
  }

  Run& run_of(const CsvTable& table) {
    const std::string& path = table.path();
    const size_t name = path.rfind('/') + 1;
    const std::string prefix = path.substr(0, path.find_first_not_of("0123456789", name));
    Run& run = runs_[{prefix, std::string(table.text("guid"))}];
    run.has_guid = table.has("guid");
    run.pid_in_name = to_number<uint32_t>(std::string_view(prefix).substr(name));
    return run;
  }

  void add_call(const CsvTable& table, Timing timing, Run& run) {
    const uint32_t pid = id_in(table, "processid");
    const uint32_t tid = id_in(table, "threadid");
    const std::string_view name = table.text("function");
    run.pid_of_thread[tid] = pid;
    run.calling_pids.insert(pid);
    if (table.text("domain").starts_with("MARKER")) {
      if (name.starts_with("roctx") && name.find("Range") != std::string_view::npos &&
          table.has("guid") && !std::exchange(has_warned_of_ranges_, true)) {
        importer_.warn(table.path() +
                       " names its ranges after roctx's functions, as 'rocpd convert' does. The "
                       "database has their texts: name that instead.");
      }
      importer_.add_range(
          {.pid = pid, .tid = tid, .start = timing.start, .end = timing.end, .name = name});
    } else {
      importer_.add_call({.emitter = amd_emitter(pid),
                          .tid = tid,
                          .correlation = timing.correlation,
                          .start = timing.start,
                          .end = timing.end,
                          .name = name});
    }
  }

  void add_kernel(const CsvTable& table, Timing timing, Run& run) {
    const uint32_t tid = id_in(table, "threadid", 0);
    const GpuEvent event = {.emitter = amd_emitter(id_in(table, "processid", run.guess_pid(tid))),
                            .correlation = timing.correlation,
                            .start = timing.start,
                            .end = timing.end,
                            .agent = run.use_agent(table, "agentid"),
                            .queue = id_in(table, "queueid", 0)};
    run.gpu_pids.insert(event.emitter.pid);
    if (!has_counters_ || is_new_dispatch(table, event.start, tid))
      importer_.add_kernel(event, table.text("kernelname"));
    if (table.has("countername"))
      importer_.add_counter_value(table.text("countername"), event, table.real("countervalue"));
  }

  // A dispatch has a row for each counter, and may have one in the table of kernels too.
  bool is_new_dispatch(const CsvTable& table, uint64_t start, uint32_t tid) {
    const uint64_t dispatch_and_thread = table.number_or("dispatchid", 0) << 32 | tid;
    return !std::exchange(seen_dispatches_[{start, dispatch_and_thread}], true);
  }

  void add_copy(const CsvTable& table, Timing timing, Run& run) {
    const timeline::OperationKind kind = copy_kind_of(table.text("direction"));
    if (is_host_to_host(table.text("direction"))) return;
    const bool to_device = kind == timeline::OperationKind::kToDevice;
    const uint32_t agent = run.use_agent(table, to_device ? "destinationagentid" : "sourceagentid");
    const uint32_t pid = run.only_pid();
    run.gpu_pids.insert(pid);
    importer_.add_copy({.emitter = amd_emitter(pid),
                        .correlation = timing.correlation,
                        .start = timing.start,
                        .end = timing.end,
                        .bytes = table.number_or("bytes", 0),
                        .agent = agent,
                        .kind = kind});
  }

  // --agent-index chooses how the other tables number agents: by type, by logical node or by node.
  // The last two are both written as in "Agent 4", and the logical node is the default.
  void add_agent(const CsvTable& table, Run& run) {
    if (table.has("agenttype") && table.text("agenttype") != "GPU") return;
    const uint32_t node = id_in(table, "nodeid", 0);
    const uint32_t logical_node = id_in(table, "logicalnodeid", node);
    const uint32_t gpu_index = run.listed_gpus++;
    uint32_t agent = run.numbers_by_type ? gpu_index : logical_node;
    if (!run.numbers_by_type && !run.used_agents.contains(logical_node)) {
      agent = node;
      if (run.named_agents.contains(node)) return;
    }
    run.named_agents.insert(agent);
    const std::string address =
        pci_address_of(table.number_or("domain", 0), table.number_or("locationid", 0));
    for (const uint32_t pid : run.gpu_pids) {
      importer_.add_device(amd_emitter(pid), agent,
                           address.empty() ? fmt::format("amd agent {}", agent) : address,
                           table.text("productname"));
    }
  }

  Importer& importer_;
  bool has_counters_, has_one_table_;
  bool has_warned_of_ranges_ = false;
  std::map<std::pair<std::string, std::string>, Run> runs_;  // By the start of a path, and a Guid.
  FlatMap<bool> seen_dispatches_;
};

// A log or a script may mention a timestamp, but hardly all of a header's columns in one line.
bool is_rocprof_csv(std::string_view start) {
  for (const std::string& line : split(to_plain_text(start), "\n")) {
    const bool is_json = line.find("\":") != std::string::npos;
    if (is_json) continue;
    const std::string letters = CsvTable::key_of(line);
    const auto has = [&](auto... columns) {
      return ((letters.find(columns) != std::string::npos) || ...);
    };
    if (has("nodeid") && has("productname")) return true;
    if (has("starttimestamp") && has("endtimestamp") &&
        has("correlationid", "kernelname", "agentid", "threadid"))
      return true;
  }
  return false;
}

void read_rocprof_csv(std::span<const TraceFile> files, Importer& importer) {
  importer.origin.format = "rocprofv3 CSV";
  const std::initializer_list<std::string_view> header_keys = {"starttimestamp", "productname"};
  std::deque<CsvTable> tables;
  bool has_counters = false;
  for (const TraceFile& file : files) {
    const std::string& path = file.name;
    try {
      tables.emplace_back(file.open(), header_keys);
    } catch (const Error& error) {
      if (files.size() == 1) throw;
      importer.warn(fmt::format("left out: {}", error.what()));
      continue;
    }
    const TableKind kind = kind_of(tables.back());
    has_counters = has_counters || kind == TableKind::kCounters;
    if (kind != TableKind::kOther) continue;
    if (files.size() == 1)
      throw Error(
          "{} has no column Kernel_Name, Direction or Function, so it is not a trace of rocprofv3",
          path);
    importer.warn(path + " holds no kernels, copies or calls, and was not read");
    tables.pop_back();
  }

  if (tables.empty())
    throw Error("{} and the tables beside it hold no kernels, copies or calls", files[0].name);
  FolderReader reader(importer, has_counters, tables.size() == 1);
  for (const TableKind kind : kReadingOrder) {
    for (CsvTable& table : tables) {
      if (kind_of(table) == kind) reader.read(table);
    }
  }
}

}  // namespace

const Format kRocprofCsv = {
    .matches = is_rocprof_csv, .read = read_rocprof_csv, .reads_folder = true};

}  // namespace weave::importers
