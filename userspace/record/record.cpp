#include "record/record.h"

#include "base/text.h"
#include "record/perf_command.h"
#include "record/plan.h"

namespace weave::record {

std::string dry_run(const RecordJob& job) {
  leave_outer_session();
  const Plan plan(job);
  print_message("transport: " + plan.transport.name());
  if (plan.permission.access == PerfAccess::kNone)
    print_message("perf would not be run: " + plan.permission.remedy);

  // Nothing is started or made, so placeholders stand for the command's pid and its cgroup.
  PerfTarget target;
  for (const uint32_t pid : job.pids) target.pids.push_back(std::to_string(pid));
  if (job.pids.empty() && !job.command.empty()) target.pids.emplace_back("PID");
  if (plan.wants_cgroup()) target.cgroup = "CGROUP";
  target.has_wait_tracer = plan.wants_wait_tracer();
  return quote_for_shell(make_perf_command(plan, target).argv) + "\n";
}

}  // namespace weave::record
