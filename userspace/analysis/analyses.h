#pragma once

#include "analysis/idle.h"

namespace weave::analysis {

// What a report and the exports share of one trace.
class Analyses {
 public:
  Analyses(const timeline::Trace& of, const ReportOptions& options)
      : trace(of),
        selection(of, options.filters),
        code(of.stacks, options.libraries),
        gaps(of, selection) {}

  const IdleTotals& idle() { return idle_ ? *idle_ : idle_.emplace(gaps); }
  Report report();

  const timeline::Trace& trace;
  const Selection selection;
  OwnCode code;
  Gaps gaps;

 private:
  std::optional<IdleTotals> idle_;
};

}  // namespace weave::analysis
