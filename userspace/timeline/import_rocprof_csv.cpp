#include "base/progress.h"
#include "timeline/csv_table.h"
#include "timeline/import_parts.h"

namespace weave::timeline {
namespace {

// Spreadsheets keep 15 digits, and a host that has been up for 12 days has 16.
class RoundingCheck {
 public:
  void add(uint64_t time) {
    ++seen_;
    if (time >= 1'000'000'000'000'000 && time % 10 == 0) ++round_;
  }
  // A device's times step by tens, so one true file in ten looks like this too.
  bool is_suspect() const { return seen_ > 0 && seen_ == round_; }

 private:
  uint64_t seen_ = 0, round_ = 0;
};

// Of the same process, as rocprofv3 names its files: 1234_kernel_trace.csv.
std::string run_of(const std::string& path) {
  const size_t name = path.rfind('/') + 1;
  return path.substr(0, std::min(path.size(), path.find_first_not_of("0123456789", name)));
}

class Folder {
 public:
  explicit Folder(Importer& importer) : importer_(importer) {}

  // Calls come first, as only they tell a thread's process; then kernels, which tell a copy's.
  enum class Kind { kCalls, kKernels, kCounters, kCopies, kAgents, kOther };

  static Kind kind_of(const CsvTable& table) {
    if (table.has("productname")) return Kind::kAgents;
    if (table.has("countername")) return Kind::kCounters;
    if (table.has("kernelname")) return Kind::kKernels;
    if (table.has("direction")) return Kind::kCopies;
    return table.has("function") ? Kind::kCalls : Kind::kOther;
  }

  void read(CsvTable& table, const std::string& path, bool has_counters) {
    const Kind kind = kind_of(table);
    run_ = run_of(path);
    RoundingCheck rounding;
    while (table.next()) {
      if (kind == Kind::kAgents) {
        add_agent(table);
        continue;
      }
      Operation operation = {{0, 1},
                             table.number_or("correlationid", 0),
                             table.number("starttimestamp"),
                             table.number("endtimestamp"),
                             0,
                             0,
                             0,
                             0,
                             {}};
      rounding.add(operation.start);
      rounding.add(operation.end);
      if (kind == Kind::kCalls) add_call(table, operation);
      if (kind == Kind::kCopies) add_copy(table, operation);
      if (kind == Kind::kKernels || kind == Kind::kCounters)
        add_kernel(table, operation, has_counters);
    }
    if (!rounding.is_suspect()) return;
    const std::string what =
        path + ": every timestamp ends in 0, as after a spreadsheet has rounded them to 15 digits";
    if (table.was_saved_again()) throw Error("{}. Use the file that rocprofv3 wrote.", what);
    importer_.result.recording.warnings.push_back(what);
  }

 private:
  void add_call(const CsvTable& table, const Operation& times) {
    const auto pid = static_cast<uint32_t>(table.number("processid"));
    const auto tid = static_cast<uint32_t>(table.number("threadid"));
    pids_[{run_, tid}] = pid;
    callers_[run_].insert(pid);
    if (table.text("domain").starts_with("MARKER"))
      return importer_.range({pid, tid, times.start, times.end, table.text("function")});
    importer_.call(
        {{pid, 1}, tid, times.correlation, times.start, times.end, table.text("function")});
  }

  void add_kernel(const CsvTable& table, Operation operation, bool has_counters) {
    const auto tid = static_cast<uint32_t>(table.number_or("threadid", 0));
    const auto known = pids_.find({run_, tid});
    const auto named = to_number<uint32_t>(run_.substr(run_.rfind('/') + 1));
    const uint32_t guess = known != pids_.end() ? known->second
                           : tid == 0           ? only_process()
                                                : named.value_or(tid);
    operation.emitter.pid = static_cast<uint32_t>(table.number_or("processid", guess));
    operation.agent = static_cast<uint32_t>(table.number("agentid"));
    operation.queue = static_cast<uint32_t>(table.number_or("queueid", 0));
    launchers_[run_].insert(operation.emitter.pid);
    if (table.has("countername"))
      importer_.count(table.text("countername"), operation, table.real("countervalue"));
    // A table of counters repeats a dispatch for each.
    if (!has_counters ||
        !std::exchange(seen_[{operation.start, table.number_or("dispatchid", 0) << 32 ^ tid}],
                       true))
      importer_.kernel(operation, table.text("kernelname"));
  }

  void add_copy(const CsvTable& table, Operation operation) {
    operation.kind = copy_kind_of(table.text("direction"));
    operation.emitter.pid = only_process();
    operation.agent = static_cast<uint32_t>(table.number(
        operation.kind == OperationKind::kToDevice ? "destinationagentid" : "sourceagentid"));
    operation.bytes = table.number_or("bytes", 0);
    launchers_[run_].insert(operation.emitter.pid);
    importer_.copy(operation);
  }

  uint32_t only_process() {
    const std::set<uint32_t>& pids = callers_[run_].empty() ? launchers_[run_] : callers_[run_];
    return pids.size() == 1 ? *pids.begin() : 0;
  }

  void add_agent(const CsvTable& table) {
    const auto agent = static_cast<uint32_t>(
        table.number(table.has("logicalnodeid") ? "logicalnodeid" : "nodeid"));
    for (const uint32_t pid : launchers_[run_]) {
      importer_.result.recording.names.add_device(
          {pid, 1}, agent,
          {fmt::format("amd agent {}", agent), std::string(table.text("productname"))});
    }
  }

  Importer& importer_;
  std::string run_;
  std::map<std::pair<std::string, uint32_t>, uint32_t> pids_;
  std::map<std::string, std::set<uint32_t>> callers_, launchers_;
  FlatMap<bool> seen_;
};

}  // namespace

bool is_rocprof_csv(std::string_view start) {
  const std::string key = CsvTable::key_of(start);
  return key.find("starttimestamp") != std::string::npos ||
         (key.find("nodeid") != std::string::npos && key.find("productname") != std::string::npos);
}

void import_rocprof_csv(const std::vector<std::string>& paths, Importer& importer) {
  importer.result.format = "rocprofv3 CSV";
  importer.set_clock(std::nullopt);
  std::multimap<Folder::Kind, std::pair<std::string, std::unique_ptr<CsvTable>>> tables;
  for (const std::string& path : paths) {
    auto table = std::make_unique<CsvTable>(
        path, std::initializer_list<std::string_view>{"starttimestamp", "productname"});
    const Folder::Kind kind = Folder::kind_of(*table);
    if (kind != Folder::Kind::kOther) {
      tables.emplace(kind, std::pair(path, std::move(table)));
    } else if (paths.size() > 1) {
      importer.result.recording.warnings.push_back(
          path + " holds no kernels, copies or calls, and was not read");
    } else {
      throw Error(
          "{} has no column Kernel_Name, Direction or Function, so it is not a trace of rocprofv3",
          path);
    }
  }
  Progress::begin("reading CSV");
  Folder folder(importer);
  for (auto& [kind, file] : tables)
    folder.read(*file.second, file.first, tables.contains(Folder::Kind::kCounters));
}

}  // namespace weave::timeline
