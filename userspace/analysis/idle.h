// Sums the pieces of idle time by device, cause and stack.
#pragma once

#include "analysis/gaps.h"
#include "analysis/own_code.h"
#include "analysis/report.h"

namespace weave::analysis {

class IdleTotals {
 public:
  struct Entry {
    uint32_t device;
    Cause cause;
    Lack lack;
    StackId stack;
    uint32_t call;
    uint64_t ns;
  };

  explicit IdleTotals(Gaps& gaps);

  const std::vector<Entry>& entries() const { return entries_; }

  // One device's, by cause and then by the user's function.
  std::vector<IdleCause> causes_of(uint32_t device, const timeline::Trace& trace,
                                   OwnCode& code) const;

 private:
  // Runs too short to be sampled, before launches from one place, and the samples that such runs
  // got.
  struct Pool {
    uint64_t unsampled = 0;
    std::map<StackId, uint64_t> weights;
  };
  struct WakerKey {
    uint32_t entry, pid, tid;
    Cause cause;
    StackId stack;

    auto operator<=>(const WakerKey&) const = default;
  };

  uint32_t add(const Entry& entry);
  void add_waker(uint32_t entry, const Piece& wait, Threads& threads);
  void share_out(uint32_t device, StackId launch, const Pool& pool);

  std::vector<Entry> entries_;
  FlatMap<uint32_t> index_;  // One more than the entry's.
  std::map<WakerKey, uint64_t> wakers_;
  std::vector<Piece> waker_pieces_;
};

}  // namespace weave::analysis
