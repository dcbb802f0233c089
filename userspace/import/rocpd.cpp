// rocprofv3's default output: a SQLite database in version 3 of the "rocpd" schema. The names of a
// run's tables end in a suffix of its own, and a merged file has several runs.
//
// The tables are read, and not the views. Those are SQL from the file, and they hide any dispatch
// that lacks a symbol or a thread.
#include <algorithm>
#include <map>
#include <set>
#include <vector>

#include "import/amd.h"
#include "import/database.h"
#include "import/formats.h"
#include "import/importer.h"
#include "import/json.h"

namespace weave::importers {
namespace {

using timeline::GpuEvent;

constexpr std::string_view kProcessTable = "rocpd_info_process";

// A column of JSON.
class ExtraData {
 public:
  explicit ExtraData(std::string_view text) : text_(text) {
    std::string_view rest = text_;
    if (tree_.parse(rest) != JsonTree::Result::kParsed) tree_.assign({});
  }

  JsonView operator[](std::string_view key) const { return tree_.root()[key]; }

 private:
  std::string text_;
  JsonTree tree_;
};

// A dispatch has the id of the innermost call that made it. If HSA was traced, that is HSA's call
// and not the one of HIP that the user knows.
class CallParents {
 public:
  void add(std::string_view category, uint64_t id, uint64_t parent) {
    if (category.starts_with("HIP")) hip_calls_.push_back(id);
    if (category.starts_with("HSA") && parent != 0) hsa_parents_.emplace_back(id, parent);
  }

  void sort() {
    std::sort(hip_calls_.begin(), hip_calls_.end());
    std::sort(hsa_parents_.begin(), hsa_parents_.end());
  }

  uint64_t launch_of(uint64_t id) const {
    const auto hsa =
        std::lower_bound(hsa_parents_.begin(), hsa_parents_.end(), std::pair(id, uint64_t{0}));
    const bool is_inside_hip =
        hsa != hsa_parents_.end() && hsa->first == id &&
        std::binary_search(hip_calls_.begin(), hip_calls_.end(), hsa->second);
    return is_inside_hip ? hsa->second : id;
  }

 private:
  std::vector<uint64_t> hip_calls_;
  std::vector<std::pair<uint64_t, uint64_t>> hsa_parents_;
};

class RunReader {
 public:
  RunReader(Database& database, Importer& importer, std::string suffix, std::string_view guid)
      : database_(database), importer_(importer), suffix_(std::move(suffix)) {
    // The guid is compared as a blob, so that it needs no quoting.
    for (const char c : guid) hex_guid_ += fmt::format("{:02x}", static_cast<unsigned char>(c));
  }

  void read() {
    read_tasks();
    read_agents();
    read_regions();
    read_marks();
    parents_.sort();
    read_dispatches();
    read_copies();
    read_counters();
  }

 private:
  struct Agent {
    uint32_t index = 0;
    bool is_gpu = false;
    std::string address, name;
  };

  std::string name_of(std::string_view table) const {
    return fmt::format("rocpd_{}{}", table, suffix_);
  }

  // The rows of the table that are this run's, as "own".
  Query select(std::string_view table, const std::string& columns, const std::string& joins = "",
               const char* order = "") {
    return database_.select(name_of(table),
                            "SELECT {} FROM {} own {} WHERE CAST(own.guid AS BLOB) = x'{}' {}",
                            columns, Database::quote(name_of(table)), joins, hex_guid_, order);
  }

  std::string join(std::string_view table, const char* alias, const char* id) const {
    return fmt::format(" LEFT JOIN {0} {1} ON {1}.id = {2} AND {1}.guid = own.guid",
                       Database::quote(name_of(table)), alias, id);
  }

  // These columns hold ids of rows, which rocprofv3 makes equal to the real ones.
  static uint32_t real_id(const std::map<uint64_t, uint32_t>& ids, uint64_t row_id) {
    const auto found = ids.find(row_id);
    return found != ids.end() ? found->second : static_cast<uint32_t>(row_id);
  }

  // The table of processes also has the job's environment, which is never read.
  void read_tasks() {
    std::string& host = importer_.origin.host;
    for (Query node = select("info_node", "hostname"); node.next(); host = node.text(0)) {
      if (!host.empty() && host != node.text(0)) {
        throw Error(
            "{} merges runs of several hosts, which have no clock in common. Name the databases "
            "that were merged.",
            database_.name());
      }
    }
    for (Query row = select("info_process", "id, pid"); row.next();)
      pids_[row.number(0)] = row.id(1);
    for (Query row = select("info_thread", "id, tid, name"); row.next();) {
      tids_[row.number(0)] = row.id(1);
      if (!row.text(2).empty()) importer_.name_thread(row.id(1), row.text(2));
    }
  }

  void read_agents() {
    for (Query row = select("info_agent", "id, type, type_index, product_name, name, extdata");
         row.next();) {
      const ExtraData extra(row.text(5));
      agents_[row.number(0)] = {
          .index = row.id(2),
          .is_gpu = row.text(1) == "GPU",
          .address = pci_address_of(extra["domain"].number().value_or(0),
                                    extra["location_id"].number().value_or(0)),
          .name = std::string(row.text(row.text(3).empty() ? 4 : 3))};
    }
  }

  // A range is named after its roctx function, and has its text in the event's extra data.
  void add_range(timeline::Range range, std::string_view extra_data) {
    const ExtraData extra(extra_data);
    if (extra["message"].exists()) range.name = extra["message"].text();
    importer_.add_range(range);
  }

  void read_regions() {
    enum Column { kPid, kTid, kStart, kEnd, kName, kCategory, kId, kParent, kExtra };
    Query row =
        select("region",
               R"(own.pid, own.tid, own.start, own."end", name.string, category.string,
                          event.stack_id, event.parent_stack_id, event.extdata)",
               join("string", "name", "own.name_id") + join("event", "event", "own.event_id") +
                   join("string", "category", "event.category_id"));
    while (row.next()) {
      const std::string_view category = row.text(kCategory);
      const timeline::Range region = {.pid = real_id(pids_, row.number(kPid)),
                                      .tid = real_id(tids_, row.number(kTid)),
                                      .start = row.time(kStart),
                                      .end = row.time(kEnd),
                                      .name = row.text(kName)};
      if (category.starts_with("MARKER")) {
        add_range(region, row.text(kExtra));
      } else if (!category.starts_with("KFD")) {
        parents_.add(category, row.number(kId), row.number(kParent));
        importer_.add_call({.emitter = amd_emitter(region.pid),
                            .tid = region.tid,
                            .correlation = row.number(kId),
                            .start = region.start,
                            .end = region.end,
                            .name = region.name});
      }
    }
  }

  void read_marks() {
    if (!database_.has_table(name_of("track"))) return;
    Query row =
        select("sample",
               "track.pid, track.tid, own.timestamp, name.string, category.string, event.extdata",
               join("track", "track", "own.track_id") + join("string", "name", "track.name_id") +
                   join("event", "event", "own.event_id") +
                   join("string", "category", "event.category_id"));
    while (row.next()) {
      if (!row.text(4).starts_with("MARKER")) continue;
      add_range({.pid = real_id(pids_, row.number(0)),
                 .tid = real_id(tids_, row.number(1)),
                 .start = row.time(2),
                 .end = row.time(2),
                 .name = row.text(3)},
                row.text(5));
    }
  }

  // select_work() gives these columns, and then those that it is asked for.
  enum WorkColumn { kWorkPid, kWorkStart, kWorkEnd, kLaunch, kGraph, kMore };

  Query select_work(const char* table, const char* more, const std::string& joins,
                    const char* order = "") {
    return select(table,
                  fmt::format(R"(own.pid, own.start, own."end", event.stack_id, {}, {})",
                              database_.column_or_null(name_of(table), "graph_exec_id"), more),
                  join("event", "event", "own.event_id") + joins, order);
  }

  GpuEvent work_in(const Query& row, uint64_t agent_id) {
    const Agent& agent = agents_[agent_id];
    const GpuEvent event = {.emitter = amd_emitter(real_id(pids_, row.number(kWorkPid))),
                            .correlation = parents_.launch_of(row.number(kLaunch)),
                            .start = row.time(kWorkStart),
                            .end = row.time(kWorkEnd),
                            .agent = agent.index,
                            .graph_id = row.id(kGraph),
                            .in_graph = row.id(kGraph) != 0};
    if (named_agents_.emplace(event.emitter.pid, agent_id).second) {
      importer_.add_device(
          event.emitter, agent.index,
          agent.address.empty() ? fmt::format("gpu {}", agent.index) : agent.address, agent.name);
    }
    return event;
  }

  void read_dispatches() {
    enum { kAgent = kMore, kQueue, kKernel, kDisplayName, kMangledName };
    Query row = select_work(
        "kernel_dispatch",
        "own.agent_id, own.queue_id, own.kernel_id, symbol.display_name, symbol.kernel_name",
        join("info_kernel_symbol", "symbol", "own.kernel_id"));
    while (row.next()) {
      GpuEvent event = work_in(row, row.number(kAgent));
      event.queue = row.id(kQueue);
      const std::string_view name =
          row.text(row.text(kDisplayName).empty() ? kMangledName : kDisplayName);
      if (name.empty()) {
        importer_.add_kernel(event, fmt::format("kernel {}", row.number(kKernel)));
      } else {
        importer_.add_kernel(event, name);
      }
    }
  }

  // A copy belongs to its source if that is a GPU, and otherwise to its destination.
  void read_copies() {
    enum { kSource = kMore, kDestination, kBytes, kName };
    Query row =
        select_work("memory_copy", "own.src_agent_id, own.dst_agent_id, own.size, name.string",
                    join("string", "name", "own.name_id"));
    while (row.next()) {
      const uint64_t agent =
          row.number(agents_[row.number(kSource)].is_gpu ? kSource : kDestination);
      if (is_host_to_host(row.text(kName))) continue;
      if (!agents_[agent].is_gpu) {
        importer_.count_lost("copies", "no GPU at either end");
        continue;
      }
      GpuEvent event = work_in(row, agent);
      event.bytes = row.number(kBytes);
      event.kind = copy_kind_of(row.text(kName));
      importer_.add_copy(event);
    }
  }

  void read_counters() {
    enum { kDispatch = kMore, kAgent, kCounter, kValue };
    if (!select("pmc_event", "1").next()) return;
    // A row with a sample is a reading of a streamed counter, and not the value for a dispatch.
    const std::string values = fmt::format(
        " JOIN {} pmc ON pmc.event_id = own.event_id AND pmc.guid = own.guid {}",
        Database::quote(name_of("pmc_event")),
        database_.has_column(name_of("pmc_event"), "sample_id") ? "AND pmc.sample_id IS NULL" : "");
    Query row = select_work("kernel_dispatch", "own.id, own.agent_id, counter.name, pmc.value",
                            values + join("info_pmc", "counter", "pmc.pmc_id"), "ORDER BY own.id");
    DispatchCounters counters;
    GpuEvent dispatch;
    std::optional<int64_t> dispatch_id;
    while (row.next()) {
      if (std::exchange(dispatch_id, row.integer(kDispatch)) != row.integer(kDispatch)) {
        counters.flush(dispatch, importer_);
        dispatch = work_in(row, row.number(kAgent));
      }
      counters.add(row.text(kCounter), row.real(kValue));
    }
    counters.flush(dispatch, importer_);
  }

  Database& database_;
  Importer& importer_;
  std::string suffix_, hex_guid_;
  std::map<uint64_t, uint32_t> pids_, tids_;  // By the id of their row.
  std::map<uint64_t, Agent> agents_;
  std::set<std::pair<uint32_t, uint64_t>> named_agents_;  // With the pid that used them.
  CallParents parents_;
};

bool is_rocpd(const Database& database) {
  const auto table = database.tables().lower_bound(std::string(kProcessTable));
  return table != database.tables().end() && table->starts_with(kProcessTable);
}

void check_version(Database& database) {
  for (const std::string& table : database.tables()) {
    if (!table.starts_with("rocpd_metadata")) continue;
    Query version = database.select(table, "SELECT value FROM {} WHERE tag = 'schema_version'",
                                    Database::quote(table));
    if (version.next() && version.integer(0) != 3) {
      throw Error(
          "{} has version {} of the rocpd schema, and we read version 3. Convert it with "
          "'rocpd convert -f csv -i {}'.",
          database.name(), version.integer(0), database.name());
    }
  }
}

void read_rocpd(Database& database, Importer& importer) {
  importer.origin.format = "rocpd";
  check_version(database);
  for (const std::string& table : database.tables()) {
    if (!table.starts_with(kProcessTable)) continue;
    Query run = database.select(table, "SELECT DISTINCT guid FROM {}", Database::quote(table));
    while (run.next())
      RunReader(database, importer, table.substr(kProcessTable.size()), run.text(0)).read();
  }
}

}  // namespace

const DatabaseFormat kRocpd = {.matches = is_rocpd, .read = read_rocpd};

}  // namespace weave::importers
