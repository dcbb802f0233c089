// The sections of the text report that say why each device was idle, and which rank was slow.
#include <fmt/core.h>

#include <algorithm>

#include "report/findings.h"
#include "report/numbers.h"
#include "report/text_page.h"
#include "symbols/demangle.h"

namespace weave::report {
namespace {

// Unless --top 0 asks for everything, the table leaves out small items. A limit of N leaves out an
// item that is under 1/N of its whole.
constexpr uint64_t kCauseLimit = 1000;    // The whole is the device's idle time.
constexpr uint64_t kFunctionLimit = 200;  // The whole is the device's idle time.
constexpr uint64_t kBlockerLimit = 10;    // The whole is the idle time of the function.
// It also shows at most this many functions for a cause, and this many blockers for a function.
constexpr size_t kMaxDetails = 3;

// A remedy for unknown time is printed if that time is at least 1/N of the device's idle time.
constexpr uint64_t kRemedyLimit = 100;

constexpr size_t kMinFunctionWidth = 20;

// Makes the rows for one device. Each cause is followed by the functions in which the launching
// thread spent that time, and each function by the threads that it was blocked on.
class IdleRows {
 public:
  IdleRows(const TextPage& page, uint64_t idle_ns) : page_(page), idle_ns_(idle_ns) {}

  void add_cause(const analysis::IdleCause& cause) {
    if (is_too_small(cause.ns, idle_ns_, kCauseLimit)) return;
    add_time(cause.ns, key_of(cause.cause), "");
    for (size_t i = 0; i < details_shown(cause.where.size()); ++i) {
      const analysis::Where& where = cause.where[i];
      if (i > 0 && is_too_small(where.ns, idle_ns_, kFunctionLimit)) continue;
      // A function that has 99 % of the cause's time goes on the cause's own row.
      if (i == 0 && 100 * where.ns >= 99 * cause.ns) {
        rows_.back().back() = describe(where);
      } else {
        add_time(where.ns, "", describe(where));
      }
      add_blockers(where);
    }
  }

  std::vector<Row> take() { return std::move(rows_); }

 private:
  bool is_too_small(uint64_t ns, uint64_t whole_ns, uint64_t limit) const {
    return !page_.shows_all() && limit * ns < whole_ns;
  }

  size_t details_shown(size_t count) const {
    return page_.shows_all() ? count : std::min(count, kMaxDetails);
  }

  std::string short_name(const std::string& function) const {
    return symbols::shorten(function, std::max(page_.width() / 3, kMinFunctionWidth));
  }

  // Returns the function, and the API call in which it spent the most time if there is one.
  std::string describe(const analysis::Where& where) const {
    const bool names_call = !where.calls.empty() && where.calls[0].name != where.function;
    return short_name(where.function) + (names_call ? " > " + where.calls[0].name : "");
  }

  void add_time(uint64_t ns, const std::string& cause, const std::string& where) {
    rows_.push_back({format_duration(ns), format_share(ns, idle_ns_), cause, where});
  }

  void add_blockers(const analysis::Where& where) {
    const std::vector<Blocker> blockers = blockers_of(where);
    for (size_t i = 0; i < details_shown(blockers.size()); ++i) {
      const Blocker& blocker = blockers[i];
      if (is_too_small(blocker.ns, where.ns, kBlockerLimit)) continue;
      const std::string which = blocker.thread_count > 1
                                    ? fmt::format("({} threads)", blocker.thread_count)
                                    : std::to_string(blocker.tid);
      rows_.push_back({"", "", "",
                       fmt::format("  blocked on {} {}: {} in {}, {}", blocker.thread, which,
                                   key_of(blocker.cause), short_name(blocker.function),
                                   format_duration(blocker.ns))});
    }
  }

  const TextPage& page_;
  uint64_t idle_ns_;
  std::vector<Row> rows_;
};

void add_device(TextPage& page, const analysis::DeviceSummary& device, bool one_host) {
  const uint64_t idle_ns = device.span - device.busy;
  IdleRows rows(page, idle_ns);
  for (const analysis::IdleCause& cause : device.idle) rows.add_cause(cause);
  page.table("Why " + device_name(device, one_host) + " was idle",
             {{"time"}, {"of idle"}, {"cause", TextTable::kText}, {"where", TextTable::kProse}},
             rows.take());
  for (const analysis::IdleCause& cause : device.idle) {
    for (const analysis::NamedTime& remedy : cause.remedies) {
      if (kRemedyLimit * remedy.ns >= idle_ns)
        page.paragraph(fmt::format("{} is unknown: {}.", format_duration(remedy.ns), remedy.name));
    }
  }
}

Row rank_row(const analysis::Rank& rank) {
  return {std::to_string(rank.rank),
          format_duration(rank.host_wait),
          format_duration(rank.collective),
          rank.is_straggler ? "waited for" : "",
          rank.host,
          rank.file};
}

}  // namespace

void add_idle(TextPage& page, const analysis::Report& report) {
  for (const analysis::DeviceSummary& device : report.gpu.devices)
    add_device(page, device, report.one_host);
  page.table("Ranks (time spent waiting for the others)",
             {{"rank"},
              {"on the host"},
              {"in collectives"},
              {"", TextTable::kText},
              {"host", TextTable::kText},
              {"file", TextTable::kName}},
             report.ranks, rank_row);
}

}  // namespace weave::report
