#include "session/run.h"

#include "base/text.h"
#include "session/adapters.h"
#include "session/child.h"

namespace weave::session {

int run(const std::vector<std::string>& command, bool trace_hsa) {
  Adapters adapters(trace_hsa);
  const Ending ending = run_child(command, {.watched = &adapters.socket(),
                                            .on_readable = [&] { adapters.receive_check_ins(); }});
  const auto problem = diagnose(adapters.receive_check_ins(), command[0]);
  if (problem && ending.started) tell("warning: " + *problem);
  return ending.status;
}

}  // namespace weave::session
