// Leader sampling, as in `perf record -e '{cycles,cache-misses}:S'`. Only the group's leader takes
// samples, and each of them holds the running total of every member. As in `perf script`, such a
// record is one sample of each member whose total has risen, and that rise is the sample's period.
#pragma once

#include "base/flat_map.h"
#include "perfdata/sample.h"

namespace weave::perfdata {

class GroupSamples {
 public:
  explicit GroupSamples(const Metadata& meta) : meta_(meta) {}

  // Calls visit(event, period) for each sample that the record stands for. Without a group, that
  // is just its own. Records must be given in the order of the file.
  template <class Visit>
  void for_each(const Event& leader, const Sample& sample, Visit visit) {
    const perf_event_attr& attr = leader.attr;
    // With --overwrite the newest record comes first, so the previous totals are not yet known.
    if (sample.read.empty() || (attr.read_format & PERF_FORMAT_ID) == 0 || attr.write_backward)
      return visit(leader, sample.period);

    for_each_read_value(sample, attr, [&](uint64_t id, uint64_t total) {
      const Event* member = meta_.event_of_id(id);
      if (member == nullptr) return;
      // The threads that inherit an event share its id, but each counts for itself.
      uint64_t& previous = totals_[{id, attr.inherit ? sample.tid : 0}];
      if (total > previous) visit(*member, total - std::exchange(previous, total));
    });
  }

 private:
  const Metadata& meta_;
  FlatMap<uint64_t> totals_;
};

}  // namespace weave::perfdata
