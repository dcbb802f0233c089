#include "analysis/idle_table.h"

#include <iterator>
#include <map>
#include <string>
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
  for (NamedTime& time : times) {
    if (time.name != name) continue;
    time.ns += ns;
    return;
  }
  times.push_back({name, ns});
}

void add_time(std::vector<BlockedOn>& lines, BlockedOn line) {
  for (BlockedOn& known : lines) {
    if (known.tid != line.tid || known.cause != line.cause || known.function != line.function)
      continue;
    known.ns += line.ns;
    return;
  }
  lines.push_back(std::move(line));
}

class IdleTable {
 public:
  IdleTable(const timeline::Trace& trace, OwnCode& own_code) : trace_(trace), own_code_(own_code) {}

  // Returns the row that the time was added to.
  Where& add(const IdleTotal& total) {
    const symbols::Frame* frame = own_frame(total.stack);
    const std::string call = total.call != kNoCall ? trace_.names.text(total.call) : "";
    // Time in a call whose caller is not known is listed under the call itself.
    std::string function = call.empty() ? kUnknownFunction : call;
    if (frame != nullptr) function = frame->label();

    Section& section = sections_[static_cast<size_t>(total.cause)];
    section.summary.cause = total.cause;
    section.summary.ns += total.ns;
    if (total.missing != MissingData::kNothing)
      add_time(section.summary.remedies, remedy_for(total.missing), total.ns);

    Where& row = section.rows[function];
    row.function = function;
    if (frame != nullptr) row.file = frame->file;
    row.ns += total.ns;
    if (!call.empty()) {
      add_time(section.summary.calls, call, total.ns);
      add_time(row.calls, call, total.ns);
    }
    return row;
  }

  void add_waker(Where& row, const WakerTotal& waker) {
    const symbols::Frame* frame = own_frame(waker.key.stack);
    const auto name = trace_.thread_names.find(waker.key.tid);
    add_time(row.blocked_on, {.pid = timeline::local_id(waker.key.pid),
                              .tid = timeline::local_id(waker.key.tid),
                              .thread = name != trace_.thread_names.end() ? name->second : "",
                              .cause = waker.key.cause,
                              .function = frame != nullptr ? frame->label() : kUnknownFunction,
                              .ns = waker.ns});
  }

  std::vector<IdleCause> finish() {
    std::vector<IdleCause> causes;
    for (auto& [cause, rows] : sections_) {
      if (rows.empty()) continue;
      for (auto& [function, row] : rows) {
        sort_longest_first(row.calls);
        sort_longest_first(row.blocked_on);
        cause.where.push_back(std::move(row));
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
    std::map<std::string, Where> rows;  // By the name of the function.
  };

  // The user's own function on the stack, or null.
  const symbols::Frame* own_frame(symbols::StackId stack) {
    const uint32_t frame = own_code_.where(stack);
    return frame == kNoFrame ? nullptr : &trace_.stacks.frames()[frame];
  }

  const timeline::Trace& trace_;
  OwnCode& own_code_;
  Section sections_[std::size(kCauses)];
};

}  // namespace

std::vector<IdleCause> make_idle_table(const timeline::Trace& trace, const IdleTotals& totals,
                                       uint32_t device, OwnCode& own_code) {
  IdleTable table(trace, own_code);
  // The wakers are in the order of the totals that they belong to, so both lists are read in step.
  auto waker = totals.wakers.begin();
  for (uint32_t index = 0; index < totals.idle.size(); ++index) {
    if (totals.idle[index].device != device) continue;
    Where& row = table.add(totals.idle[index]);
    for (; waker != totals.wakers.end() && waker->key.wait <= index; ++waker) {
      if (waker->key.wait == index) table.add_waker(row, *waker);
    }
  }
  return table.finish();
}

}  // namespace weave::analysis
