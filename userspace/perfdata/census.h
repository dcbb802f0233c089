// Counts a recording's samples of each event, and those that perf and the kernel say were lost.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/error.h"
#include "perfdata/loss.h"
#include "perfdata/reader.h"

namespace weave::perfdata {

struct EventCount {
  std::string name;
  uint64_t samples = 0;
  uint64_t period = 0;  // This is the sum of the samples' periods.
};

class Census {
 public:
  void add_sample(const Event& event, uint64_t period) {
    Tally& tally = tally_of(event);
    ++tally.samples;
    tally.period += period;
  }
  // Takes any record that is not a sample, and counts it if it reports loss or throttling.
  void add_other(const Record& record, const Metadata& meta);

  std::vector<EventCount> events(const Metadata& meta) const;
  // Returns the number of records that the kernel or the hardware could not deliver.
  uint64_t lost() const;
  // Lists every kind of loss, and warns with the remedy for each.
  void explain(const Reader& reader, std::vector<Loss>& losses, Warnings& warnings) const;

 private:
  struct Tally {
    uint64_t samples = 0;
    uint64_t period = 0;
    uint64_t ring_full = 0;  // Samples that found no room in perf's ring buffer.
    uint64_t dropped = 0;    // Samples that the hardware dropped.
    uint64_t throttled = 0;  // Times that the kernel paused the event.
  };

  Tally& tally_of(const Event& event) {
    if (event.index >= tallies_.size()) tallies_.resize(event.index + 1);
    return tallies_[event.index];
  }
  Tally tally_at(size_t index) const { return index < tallies_.size() ? tallies_[index] : Tally(); }
  // Returns how many of the records lost to a full ring no event's own count covers.
  uint64_t unattributed() const;
  void explain_thinning(const Metadata& meta, std::vector<Loss>& losses, Warnings& warnings) const;

  std::vector<Tally> tallies_;
  uint64_t ring_lost_ = 0;  // This is the sum of the LOST records.
};

}  // namespace weave::perfdata
