#include "record/chosen_transport.h"

#include <cstdlib>

#include "base/error.h"
#include "base/schema.h"
#include "emit/recorder_api.h"
#include "record/uprobes.h"

namespace weave::record {
namespace {

// "auto" tries them in this order. The last two need no privilege and always work.
constexpr const char* kTransports[] = {"module", "user_events", "uprobes", "shm", "side"};

}  // namespace

void leave_outer_session() { unsetenv(emit::kSessionVariable); }

ChosenTransport::ChosenTransport(const std::string& wanted, const Permission& permission) {
  const bool has_tracepoints = permission.perf_opens_tracepoints();
  if (has_tracepoints) UprobeGroup::remove_abandoned();
  for (const char* name : kTransports) {
    if (wanted != "auto" && wanted != name) continue;
    const std::string reason = try_to_open(name, permission);
    if (reason.empty()) {
      name_ = name;
      return;
    }
    if (wanted != "auto") throw Error("cannot use the {} transport: {}", name, reason);
    // Without access to tracepoints, they all fail for the same reason, so we give it once.
    if (!has_tracepoints) fallback_reasons_.clear();
    fallback_reasons_ += (fallback_reasons_.empty() ? "" : "; ") + reason;
  }
}

ChosenTransport::~ChosenTransport() = default;

std::string ChosenTransport::try_to_open(const std::string& name, const Permission& permission) {
  if (name == "shm" || name == "side") return "";
  if (!permission.perf_opens_tracepoints()) return permission.remedy;
  if (name == "uprobes") {
    if (const std::string reason = UprobeGroup::why_unavailable(); !reason.empty())
      return "no uprobes: " + reason;
    try {
      uprobes_ = std::make_unique<UprobeGroup>();
    } catch (const Error& error) {
      return error.what();
    }
  }
  const int error = weave_use_transport(name.c_str());
  if (error == 0) return "";
  if (error != ENOENT) return fmt::format("{}: {}", name, strerror(error));
  return name == "module" ? "weave_pmu is not loaded" : "the kernel has no user_events";
}

std::string ChosenTransport::tracepoint_of(weave_stream stream) const {
  const SchemaStream& schema = kSchema[stream];
  if (name_ == "user_events")
    return fmt::format("user_events:{}{}", kUserEventPrefix, schema.event);
  return fmt::format("{}:{}", uprobes_ ? uprobes_->name() : schema.system, schema.event);
}

}  // namespace weave::record
