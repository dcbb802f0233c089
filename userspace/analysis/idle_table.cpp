#include "analysis/idle_table.h"

#include <iterator>
#include <map>
#include <string>
#include <tuple>
#include <utility>

#include "analysis/idle.h"
#include "analysis/own_code.h"
#include "analysis/sort_rows.h"

namespace weave::analysis {
namespace {

template <class Row>
void sort_longest_first(std::vector<Row>& rows) {
  sort_rows(rows, [](const Row& a, const Row& b) { return a.ns > b.ns; });
}

void add_time(std::vector<NamedTime>& times, const std::string& name, uint64_t ns) {
  if (name.empty()) return;
  for (NamedTime& time : times) {
    if (time.name != name) continue;
    time.ns += ns;
    return;
  }
  times.push_back({name, ns});
}

class IdleTable {
 public:
  struct Row {
    Where where;
    // The keys are a tid, a thread's name, a cause and a place.
    std::map<std::tuple<uint32_t, std::string, Cause, Place>, BlockedOn> blocked_on;
  };

  IdleTable(const timeline::Trace& trace, OwnCode& own_code) : trace_(trace), own_code_(own_code) {}

  void add(const IdleTotals& totals, uint32_t index) {
    Row& row = add(totals.idle[index]);
    for (const BlockerTotal& blocker :
         timeline::equal_range_by(std::span(totals.blockers), index,
                                  [](const BlockerTotal& one) { return one.key.wait; }))
      add_blocker(row, blocker);
  }

  // Returns the row that the time was added to.
  Row& add(const IdleTotal& total) {
    const std::string call = total.call != kNoName ? trace_.names.text(total.call) : "";
    Place place = own_code_.place_of(total.stack);
    if (total.range != kNoName) place = {.function = trace_.names.text(total.range)};
    // Time in a call whose caller is not known is listed under the call itself.
    if (place == Place() && !call.empty()) place.function = call;

    Section& section = sections_[static_cast<size_t>(total.cause)];
    section.summary.cause = total.cause;
    section.summary.ns += total.ns;
    add_time(section.summary.remedies, remedy_for(total.missing), total.ns);
    add_time(section.summary.calls, call, total.ns);

    Row& row = section.rows[place];
    row.where.ns += total.ns;
    add_time(row.where.calls, call, total.ns);
    if (total.range == kNoName)
      add_time(row.where.callees, own_code_.callee(total.stack), total.ns);
    return row;
  }

  void add_blocker(Row& row, const BlockerTotal& blocker) {
    const BlockerTotal::Key& key = blocker.key;
    const timeline::Rival& rival = trace_.rivals[key.rival];
    if (rival.is_quota) {
      row.where.throttled_ns += blocker.ns;
      return;
    }
    const auto known_name = trace_.thread_names.find(key.tid);
    const std::string& name =
        key.rival != 0 || known_name == trace_.thread_names.end() ? rival.name : known_name->second;
    const Place place = own_code_.place_of(key.stack);
    BlockedOn& line = row.blocked_on[{key.tid, name, key.cause, place}];
    line = {place,     trace_.local_id(key.pid), trace_.local_id(key.tid), name,
            key.cause, line.ns + blocker.ns};
  }

  std::vector<IdleCause> finish() {
    std::vector<IdleCause> causes;
    for (auto& [cause, rows] : sections_) {
      if (rows.empty()) continue;
      for (auto& [place, row] : rows) {
        Where& where = cause.where.emplace_back(std::move(row.where));
        static_cast<Place&>(where) = place;
        for (auto& [key, line] : row.blocked_on) where.blocked_on.push_back(std::move(line));
        sort_longest_first(where.calls);
        sort_longest_first(where.callees);
        sort_longest_first(where.blocked_on);
      }
      sort_longest_first(cause.where);
      sort_longest_first(cause.calls);
      sort_longest_first(cause.remedies);
      causes.push_back(std::move(cause));
    }
    sort_longest_first(causes);
    return causes;
  }

 private:
  // The part of the table that has one cause.
  struct Section {
    IdleCause summary;
    std::map<Place, Row> rows;
  };

  const timeline::Trace& trace_;
  OwnCode& own_code_;
  Section sections_[std::size(kCauses)];
};

}  // namespace

std::vector<IdleCause> make_idle_table(const timeline::Trace& trace, const IdleTotals& totals,
                                       uint32_t device, IdlePart part, OwnCode& own_code) {
  IdleTable table(trace, own_code);
  const auto [first, last] = std::equal_range(totals.by_device.begin(), totals.by_device.end(),
                                              IdleTotals::Entry{device, part});
  for (const IdleTotals::Entry& entry : std::span(first, last)) table.add(totals, entry.index);
  return table.finish();
}

std::vector<IdleCause> make_idle_table(const timeline::Trace& trace, const IdleTotals& totals,
                                       OwnCode& own_code,
                                       const std::function<bool(const IdleTotal&)>& belongs) {
  IdleTable table(trace, own_code);
  for (uint32_t index = 0; index < totals.idle.size(); ++index) {
    if (belongs(totals.idle[index])) table.add(totals, index);
  }
  return table.finish();
}

uint64_t total_ns(const std::vector<IdleCause>& causes) {
  uint64_t ns = 0;
  for (const IdleCause& cause : causes) ns += cause.ns;
  return ns;
}

}  // namespace weave::analysis
