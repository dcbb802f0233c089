// What the tables' values come from: a trace, its analyses, and what is derived from those.
#pragma once

#include <deque>
#include <memory>
#include <string>
#include <string_view>

#include "analysis/analyses.h"
#include "base/flat_map.h"
#include "timeline/trace.h"

namespace weave::tables {

struct CollectiveRows;
struct CounterRows;
struct DeviceRows;
struct DeviceUsers;
struct EnclosingSlices;
struct FrameLabels;
struct GapRows;
struct RankRows;
struct StepRows;

// Reading a table fills caches, so only one thread at a time may use a Source.
class Source {
 public:
  // The analyses must outlive this.
  explicit Source(analysis::Analyses& analyses)
      : analyses(analyses), trace(analyses.trace), selection(analyses.selection) {}

  // Returns a column's text as SQL and Arrow need it. See to_utf8(). It lasts as long as this does.
  std::string_view as_utf8(std::string_view text);

  // Returns what one of the members below points to, and makes that on its first use.
  template <class Derived>
  Derived& get(std::shared_ptr<Derived>& member) {
    if (member == nullptr) member = std::make_shared<Derived>(*this);
    return *member;
  }

  analysis::Analyses& analyses;
  const timeline::Trace& trace;
  const analysis::Selection& selection;

  // Each is defined beside the tables that need it. Unlike a unique_ptr, a shared_ptr can be
  // destroyed without that definition.
  std::shared_ptr<CollectiveRows> collectives;
  std::shared_ptr<CounterRows> counters;
  std::shared_ptr<DeviceRows> devices;
  std::shared_ptr<DeviceUsers> device_users;
  std::shared_ptr<EnclosingSlices> enclosing;
  std::shared_ptr<FrameLabels> labels;
  std::shared_ptr<GapRows> gaps;
  std::shared_ptr<RankRows> ranks;
  std::shared_ptr<StepRows> steps;

 private:
  FlatMap<std::string_view> utf8_;  // By the address and the size of the original.
  std::deque<std::string> escaped_;
};

}  // namespace weave::tables
