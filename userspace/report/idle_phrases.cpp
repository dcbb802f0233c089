#include "report/idle_phrases.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "analysis/sort_rows.h"
#include "symbols/demangle.h"

namespace weave::report {
namespace {

using analysis::Cause;
using analysis::IdleCause;

constexpr size_t kMaxNameWidth = 48;

const char* phrase_of(Cause cause) { return analysis::kCauses[static_cast<size_t>(cause)].phrase; }

std::string in_function(const FunctionTime& function) {
  return function.function == analysis::kUnknownFunction
             ? ""
             : "in " + function_text(function, kMaxNameWidth) + ", ";
}

// Returns a clause such as " while thread 12 was in load (data.py:8), waiting for the disk". It
// says so if that was for much less than all of the time, and is empty if it was for under a tenth.
std::string describe_blocker(Cause cause, const FunctionTime& function) {
  if (3 * function.throttled_ns >= function.ns)
    return " because the job's cgroup had used up its CPU quota";
  const std::vector<Blocker> blockers = blockers_of(function.blocked_on);
  if (blockers.empty() || 10 * blockers[0].time.ns < function.ns) return "";
  const Blocker& blocker = blockers[0];
  const std::string subject = blocker.subject();
  const std::string share =
      3 * blocker.time.ns < 2 * function.ns
          ? fmt::format(" for {} of that time", percent(blocker.time.ns, function.ns))
          : "";
  if (cause == Cause::kCpuStarved || cause == Cause::kGilWait) {
    const bool has_place = blocker.time.function != analysis::kUnknownFunction;
    return fmt::format(", which {} {}{}{}", subject, cause == Cause::kGilWait ? "held" : "had",
                       has_place ? " in " + function_text(blocker.time, kMaxNameWidth) : "", share);
  }
  return fmt::format(" while {} {} {}{}{}", subject, blocker.thread_count > 1 ? "were" : "was",
                     in_function(blocker.time), phrase_of(blocker.first.cause), share);
}

}  // namespace

// A share that is close to 0 or to 100 % gets a decimal, so that it does not seem to be exact.
std::string percent(uint64_t part, uint64_t whole) {
  const double share =
      100.0 * static_cast<double>(part) / static_cast<double>(std::max<uint64_t>(whole, 1));
  const int decimals = share < 1 || (share > 99 && share < 100) ? 1 : 0;
  return fmt::format("{:.{}f} %", share, decimals);
}

std::string short_name(const std::string& name) { return symbols::shorten(name, kMaxNameWidth); }

std::string Stall::describe() const {
  // Where no stack is known, the API call stands in for the function, and is not named twice.
  const bool function_is_call = function.call == function.function;
  const std::string place = function_is_call ? "" : in_function(function);
  if (cause == Cause::kApiCall && !function.call.empty())
    return place + "inside " + short_name(function.call);
  if (is_host_time)
    return place.empty() ? "on the host"
                         : "on the host, in " + function_text(function, kMaxNameWidth);
  return place + phrase_of(cause) + describe_blocker(cause, function);
}

std::vector<Stall> largest_stalls(const std::vector<IdleCause>& causes, size_t count) {
  std::vector<Stall> found;
  for (const IdleCause& cause : causes) {
    const bool lacks_states =
        std::ranges::any_of(cause.remedies, [](const analysis::NamedTime& remedy) {
          return remedy.name == remedy_for(analysis::MissingData::kStatesInAnImport);
        });
    for (FunctionTime& function : functions_of(cause.where)) {
      // Time without a function may also be that before a launch that was not recorded.
      const bool is_host_time = lacks_states && (cause.remedies.size() == 1 ||
                                                 function.function != analysis::kUnknownFunction);
      found.push_back({cause.cause, std::move(function), is_host_time});
    }
  }
  analysis::sort_rows(found,
                      [](const Stall& a, const Stall& b) { return a.function.ns > b.function.ns; });
  found.resize(std::min(found.size(), count));
  return found;
}

std::string describe(const analysis::Activity& activity) {
  const analysis::Place& place = activity.place;
  if (activity.is_on_gpu) return "on the GPU, in " + short_name(place.function);
  const bool is_host_time = activity.missing == analysis::MissingData::kStatesInAnImport;
  const bool is_call = !activity.call.empty();
  std::string state = is_call        ? "inside " + short_name(activity.call)
                      : is_host_time ? "on the host"
                                     : phrase_of(activity.cause);
  if (place.function == analysis::kUnknownFunction || place.function == activity.call) return state;
  const std::string in_place = "in " + place_text(place, kMaxNameWidth);
  if (is_host_time) return state + ", " + in_place;
  if (is_call) return in_place + ", " + state;
  const bool says_nothing =
      activity.cause == Cause::kHostCompute || activity.cause == Cause::kUnknown;
  return says_nothing ? in_place : in_place + ", " + state;
}

}  // namespace weave::report
