// The entry to this folder. Analyses holds what the report and the exports all need to know about
// one trace, so that each thing is worked out only once.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "analysis/collective_kernels.h"
#include "analysis/gaps.h"
#include "analysis/options.h"
#include "analysis/own_code.h"
#include "analysis/report.h"
#include "analysis/selection.h"
#include "timeline/trace.h"

namespace weave::analysis {

class CallRoles;
class HostTimeline;
struct IdleTotals;
struct MatchedCollectives;

class Analyses {
 public:
  // The trace must outlive this. Throws Error if a filter names something that the trace lacks.
  Analyses(const timeline::Trace& trace, const ReportOptions& options);
  ~Analyses();

  // Each of these is worked out by its first call. Later calls return the same result.
  const IdleTotals& idle();
  const CallRoles& roles() { return *(roles_ ? roles_.get() : make_roles()); }
  const MatchedCollectives& collectives();
  HostTimeline& host_timeline() { return *host_timeline_; }

  Steps steps();
  // The trace must have no GPU.
  WithoutGpu without_gpu();
  Report report();

  // Returns a number that stands for the slice's "where", or 0 if it has none.
  uint32_t where_id(const IdleSlice& slice);
  // Returns that as a bare name: of a function, or else of a range.
  std::string where_name(const IdleSlice& slice);
  // Returns a number that is the same for all the lines of that function, or for that range.
  uint32_t function_id(StackId stack, uint32_t range);

  const timeline::Trace& trace;
  const Selection selection;
  const CollectiveKernels collective_kernels;
  OwnCode code;
  Gaps gaps;
  // The path is too long to keep in a report. If this is set, report() calls it for each piece of
  // the path, from the last to the first.
  std::function<void(const PathPiece&)> visit_critical_path;

 private:
  const CallRoles* make_roles();

  const std::string step_glob_;
  const std::vector<Scaling> what_if_;
  std::unique_ptr<IdleTotals> idle_;
  std::unique_ptr<CallRoles> roles_;
  std::unique_ptr<MatchedCollectives> collectives_;
  std::unique_ptr<HostTimeline> host_timeline_;
  Interner function_keys_;
};

}  // namespace weave::analysis
