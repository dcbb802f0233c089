// What a recording holds of each event, and what perf and the kernel say was lost of it.
#pragma once

#include "perfdata/reader.h"

namespace weave::perfdata {

struct Loss {
  std::string stream;
  std::string cause;
  uint64_t count;
};

struct EventCount {
  std::string name;
  uint64_t samples = 0;
  uint64_t period = 0;  // Summed.
};

class Census {
 public:
  void add_sample(const Event& event, uint64_t period) {
    Tally& tally = tally_of(event);
    ++tally.samples;
    tally.period += period;
  }
  // Ignores records that do not tell of loss.
  void add_other(const Record& record, const Metadata& meta);

  std::vector<EventCount> events(const Metadata& meta) const;
  // Records that the kernel or the hardware could not deliver.
  uint64_t lost() const;
  // Lists every kind of loss, and warns with the remedy for each.
  void explain(const Reader& reader, std::vector<Loss>& losses, Warnings& warnings) const;

 private:
  struct Tally {
    uint64_t samples = 0;
    uint64_t period = 0;
    uint64_t ring_full = 0;
    uint64_t dropped = 0;
    uint64_t throttled = 0;
  };

  Tally& tally_of(const Event& event) {
    if (event.index >= tallies_.size()) tallies_.resize(event.index + 1);
    return tallies_[event.index];
  }
  Tally tally_at(size_t index) const { return index < tallies_.size() ? tallies_[index] : Tally(); }
  uint64_t unattributed() const;
  void explain_thinning(const Metadata& meta, std::vector<Loss>& losses, Warnings& warnings) const;

  std::vector<Tally> tallies_;
  uint64_t ring_lost_ = 0;
};

}  // namespace weave::perfdata
