#include "record/record.h"

#include "base/strings.h"
#include "base/text.h"
#include "record/chosen_transport.h"
#include "record/perf_command.h"

namespace weave::record {

std::string dry_run(const RecordJob& job) {
  leave_outer_session();
  const Permission permission = find_permission();
  const ChosenTransport transport(job.settings.transport, permission);
  print_message("transport: " + transport.name());
  if (permission.access == PerfAccess::kNone)
    print_message("perf would not be run: " + permission.remedy);

  PerfTarget target;
  for (const uint32_t pid : job.pids) target.pids.push_back(std::to_string(pid));
  target.is_before_exec = job.pids.empty() && !job.command.empty();
  // The command is not started, so a placeholder stands for its pid.
  if (target.is_before_exec) target.pids.emplace_back("PID");
  return quote_for_shell(make_perf_command(job.settings, permission, transport, target).argv) +
         "\n";
}

}  // namespace weave::record
