// The sections of the text report that say why each device was idle.
#include <fmt/core.h>

#include <algorithm>

#include "report/findings.h"
#include "report/numbers.h"
#include "report/places.h"
#include "report/text_page.h"

namespace weave::report {
namespace {

// Unless --top 0 asks for everything, the table leaves out small items. A limit of N leaves out an
// item that is under 1/N of its whole.
constexpr uint64_t kCauseLimit = 1000;  // The whole is the device's idle time.
constexpr uint64_t kPlaceLimit = 200;   // The whole is the device's idle time.
constexpr uint64_t kBlockerLimit = 10;  // The whole is the idle time of the place.
// It also shows at most this many places for a cause, and this many blockers for a place.
constexpr size_t kMaxPlaces = 5, kMaxBlockers = 3;
// The time before the first work or after the last has a table if it is 1/N of all the idle time.
constexpr uint64_t kEdgeLimit = 10;

// A remedy for unknown time is printed if that time is at least 1/N of the device's idle time.
constexpr uint64_t kRemedyLimit = 100;

constexpr size_t kMinFunctionWidth = 20;
constexpr size_t kMaxDevices = 3;
constexpr size_t kMaxThoroughPlaces = 40, kMaxThoroughDevices = 16;

// Makes the rows for one device. Each cause is followed by the places at which the launching
// thread spent that time, and each place by the threads that it was blocked on.
class IdleRows {
 public:
  IdleRows(const TextPage& page, uint64_t idle_ns) : page_(page), idle_ns_(idle_ns) {}

  void add_cause(const analysis::IdleCause& cause) {
    if (is_too_small(cause.ns, idle_ns_, kCauseLimit)) return;
    add_time(cause.ns, key_of(cause.cause), "");
    const size_t shown =
        shown_of(cause.where.size(), page_.is_thorough() ? kMaxThoroughPlaces : kMaxPlaces);
    uint64_t rest_ns = cause.ns;
    for (size_t i = 0; i < shown; ++i) {
      const analysis::Where& where = cause.where[i];
      rest_ns -= std::min(rest_ns, where.ns);
      if (i > 0 && is_too_small(where.ns, idle_ns_, kPlaceLimit)) continue;
      // A place that has 99 % of the cause's time goes on the cause's own row.
      if (i == 0 && (page_.is_thorough() ? rest_ns == 0 : 100 * where.ns >= 99 * cause.ns)) {
        rows_.back().back() = describe(where);
      } else {
        add_time(where.ns, "", describe(where));
      }
      add_blockers(cause.cause, where);
    }
    if (page_.is_thorough() && shown < cause.where.size())
      add_time(rest_ns, "", counted(cause.where.size() - shown, "smaller place"));
  }

  std::vector<Row> take() { return std::move(rows_); }

 private:
  bool is_too_small(uint64_t ns, uint64_t whole_ns, uint64_t limit) const {
    return !page_.shows_all() && !page_.is_thorough() && limit * ns < whole_ns;
  }

  size_t shown_of(size_t count, size_t limit) const {
    return page_.shows_all() ? count : std::min(count, limit);
  }

  size_t name_width() const { return std::max(page_.width() / 3, kMinFunctionWidth); }

  // Returns the place, and what it had called for most of that time if there is such a thing.
  std::string describe(const analysis::Where& where) const {
    const std::string callee = main_callee(where, name_width());
    return place_text(where, name_width()) + (callee.empty() ? "" : " > " + callee);
  }

  void add_time(uint64_t ns, const std::string& cause, const std::string& where) {
    rows_.push_back({format_duration(ns), format_share(ns, idle_ns_), cause, where});
  }

  void add_note(const std::string& text, uint64_t ns, const analysis::Where& where) {
    if (ns == 0 || is_too_small(ns, where.ns, kBlockerLimit) ||
        is_too_small(ns, idle_ns_, kPlaceLimit))
      return;
    rows_.push_back({"", "", "", fmt::format("  {}, {}", text, format_duration(ns))});
  }

  void add_blockers(analysis::Cause cause, const analysis::Where& where) {
    add_note("throttled by the cgroup's CPU quota", where.throttled_ns, where);
    const std::vector<Blocker> blockers = blockers_of(where.blocked_on);
    for (size_t i = 0; i < shown_of(blockers.size(), kMaxBlockers); ++i) {
      const Blocker& blocker = blockers[i];
      std::string text =
          cause == analysis::Cause::kCpuStarved
              ? "the CPU went to " + blocker.subject()
              : fmt::format("blocked on {}: {}", blocker.subject(), key_of(blocker.first.cause));
      if (blocker.time.function != analysis::kUnknownFunction)
        text += " in " + function_text(blocker.time, name_width());
      add_note(text, blocker.time.ns, where);
    }
  }

  const TextPage& page_;
  uint64_t idle_ns_;
  std::vector<Row> rows_;
};

void add_causes(TextPage& page, const std::string& title,
                const std::vector<analysis::IdleCause>& causes) {
  const uint64_t idle_ns = total_ns(causes);
  IdleRows rows(page, idle_ns);
  for (const analysis::IdleCause& cause : causes) rows.add_cause(cause);
  page.table(title,
             {{"time"}, {"of idle"}, {"cause", TextTable::kText}, {"where", TextTable::kProse}},
             rows.take());
  for (const analysis::IdleCause& cause : causes) {
    for (const analysis::NamedTime& remedy : cause.remedies) {
      if (kRemedyLimit * remedy.ns >= idle_ns)
        page.paragraph(fmt::format("{} is unknown: {}.", format_duration(remedy.ns), remedy.name));
    }
  }
}

void add_device(TextPage& page, const analysis::DeviceSummary& device, bool one_host) {
  const std::string title = "Why " + device_name(device, one_host) + " was idle";
  add_causes(page, title, device.idle);
  const uint64_t all_ns = total_ns(device.lead) + total_ns(device.idle) + total_ns(device.tail);
  const auto add_edge = [&](const std::vector<analysis::IdleCause>& causes, const char* when) {
    const uint64_t ns = total_ns(causes);
    if (page.shows_all() || kEdgeLimit * ns >= all_ns)
      add_causes(page, fmt::format("{} for {} {}", title, format_duration(ns), when), causes);
  };
  add_edge(device.lead, "before its first work");
  add_edge(device.tail, "after its last work");
}

// A function's time may be spread over causes, lines and GPUs, in rows that each look harmless.
void add_functions(TextPage& page, const std::vector<analysis::IdleCause>& causes) {
  const uint64_t idle_ns = total_ns(causes);
  std::vector<FunctionTotal> totals = totals_by_function(causes);
  std::erase_if(totals, [&](const FunctionTotal& total) {
    return !page.shows_all() && kPlaceLimit * total.time.ns < idle_ns;
  });
  if (totals.size() < 2) return;
  page.ranking("Idle time by function, over all causes and GPUs",
               {{"time"}, {"of idle"}, {"mostly", TextTable::kText}, {"where", TextTable::kProse}},
               totals, [&](const FunctionTotal& total) -> Row {
                 return {format_duration(total.time.ns), format_share(total.time.ns, idle_ns),
                         key_of(total.largest_cause), function_text(total.time, page.width() / 3)};
               });
}

}  // namespace

void add_idle(TextPage& page, const analysis::Report& report) {
  add_functions(page, report.idle);
  const std::vector<const analysis::DeviceSummary*> devices = devices_by_interest(report);
  const size_t most = page.is_thorough() ? kMaxThoroughDevices : kMaxDevices;
  const size_t shown = page.shows_all() ? devices.size() : std::min(devices.size(), most);
  for (size_t i = 0; i < shown; ++i) add_device(page, *devices[i], report.one_host);
  if (shown < devices.size()) {
    page.text += fmt::format("\nThe causes of {} are left out (--top 0 shows all).\n",
                             counted(devices.size() - shown, "more GPU"));
  }
  add_causes(page, fmt::format("What process {} did, with no GPU work", report.without_gpu.pid),
             report.without_gpu.causes);
}

}  // namespace weave::report
