#include "session/transport.h"

#include "base/error.h"
#include "emit/recorder_api.h"

namespace weave::session {

Transport::Transport(const std::string& wanted, const Permission& permission) {
  // A recorder inside another's command must not borrow from that one.
  unsetenv(emit::kSessionVariable);
  const bool traces = permission.access == PerfAccess::kTracepoints;
  if (traces) Probes::remove_abandoned();
  for (const char* name : {"module", "user_events", "uprobes", "side"}) {
    if (wanted != "auto" && wanted != name) continue;
    const std::string obstacle = try_to_open(name, permission);
    if (obstacle.empty()) {
      name_ = name;
      return;
    }
    if (wanted != "auto") throw Error("cannot use the {} transport: {}", name, obstacle);
    reasons_ =
        traces ? fmt::format("{}{}{}", reasons_, reasons_.empty() ? "" : "; ", obstacle) : obstacle;
  }
}

std::string Transport::try_to_open(const std::string& name, const Permission& permission) {
  if (name == "side") return "";
  if (permission.access != PerfAccess::kTracepoints) return permission.remedy;
  if (name == "uprobes") {
    if (const std::string obstacle = Probes::obstacle(); !obstacle.empty())
      return "no uprobes: " + obstacle;
    try {
      probes_ = std::make_unique<Probes>();
    } catch (const Error& error) {
      return error.what();
    }
  }
  const int error = weave_use_transport(name.c_str());
  if (error == 0) return "";
  if (error != ENOENT) return fmt::format("{}: {}", name, strerror(error));
  return name == "module" ? "weave_pmu is not loaded" : "the kernel has no user_events";
}

std::string Transport::event(weave_stream stream) const {
  const emit::SchemaStream& schema = emit::kSchema[stream];
  if (name_ == "user_events")
    return fmt::format("user_events:{}{}", emit::kUserEventPrefix, schema.event);
  return fmt::format("{}:{}", probes_ ? probes_->group() : schema.system, schema.event);
}

}  // namespace weave::session
