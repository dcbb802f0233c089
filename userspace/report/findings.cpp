#include "report/findings.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "analysis/sort_rows.h"
#include "base/text.h"
#include "report/numbers.h"
#include "report/places.h"
#include "symbols/demangle.h"

namespace weave::report {
namespace {

using analysis::Cause;
using analysis::DeviceSummary;
using analysis::IdleCause;
using Sentences = std::vector<std::string>;

constexpr size_t kMaxDevices = 3;
constexpr size_t kMaxFindings = 3;  // For one stretch of idle time.
constexpr size_t kMaxNameWidth = 48;

uint64_t idle_ns_of(const DeviceSummary& device) { return device.span - device.busy; }

// A share that is close to 0 or to 100 % gets a decimal, so that it does not seem to be exact.
std::string percent(uint64_t part, uint64_t whole) {
  const double share =
      100.0 * static_cast<double>(part) / static_cast<double>(std::max<uint64_t>(whole, 1));
  const int decimals = share < 1 || (share > 99 && share < 100) ? 1 : 0;
  return fmt::format("{:.{}f} %", share, decimals);
}

std::string short_name(const std::string& name) { return symbols::shorten(name, kMaxNameWidth); }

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

// One cause in one function, over all of its lines.
struct Finding {
  Cause cause;
  FunctionTime function;
  bool is_host_time = false;  // The cause is unknown, since an import has no thread states.

  // Returns a phrase such as "in decode_jpeg (data.py:31), computing on the host".
  std::string describe() const {
    // Where no stack is known, the API call stands in for the function, and is not named twice.
    const bool function_is_call = function.call == function.function;
    const std::string place = function_is_call ? "" : in_function(function);
    if (cause == Cause::kApiCall && !function.call.empty())
      return place + "inside " + short_name(function.call);
    if (is_host_time) return place + "running or waiting on the host";
    return place + phrase_of(cause) + describe_blocker(cause, function);
  }
};

std::vector<Finding> largest_findings(const std::vector<IdleCause>& causes, size_t count) {
  std::vector<Finding> found;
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
  analysis::sort_rows(
      found, [](const Finding& a, const Finding& b) { return a.function.ns > b.function.ns; });
  found.resize(std::min(found.size(), count));
  return found;
}

// Completes the opening with the largest finding. Another needs 5 % of that idle time and 0.5 % of
// `whole_ns`.
void add_causes(const std::string& opening, const std::vector<IdleCause>& causes,
                size_t max_findings, uint64_t whole_ns, Sentences& sentences) {
  const uint64_t idle_ns = total_ns(causes);
  const std::vector<Finding> found = largest_findings(causes, max_findings);
  for (const Finding& finding : found) {
    const uint64_t ns = finding.function.ns;
    const std::string share = percent(ns, idle_ns);
    if (&finding == &found.front()) {
      sentences.push_back(fmt::format("{}; {} of that {}.", opening, share, finding.describe()));
    } else if (20 * ns >= idle_ns && 200 * ns >= whole_ns) {
      sentences.push_back(
          fmt::format("Another {} ({}) was {}.", share, format_duration(ns), finding.describe()));
    }
  }
}

// The time before the first work or after the last comes first if it is the largest loss. Otherwise
// it gets one sentence, and only if it is a tenth of all the time.
void add_idle_findings(const DeviceSummary& device, const std::string& name, Sentences& sentences) {
  struct Edge {
    const std::vector<IdleCause>* causes;
    const char* when;
    uint64_t ns = total_ns(*causes);
  };
  Edge larger = {&device.lead, "before its first work"};
  Edge smaller = {&device.tail, "after its last work"};
  if (larger.ns < smaller.ns) std::swap(larger, smaller);
  const uint64_t idle_ns = idle_ns_of(device), whole_ns = larger.ns + device.span + smaller.ns;
  const auto add_edge = [&](const Edge& edge, size_t max_findings) {
    add_causes(fmt::format("{} was idle for {} {}, {} of the time recorded", name,
                           format_duration(edge.ns), edge.when, percent(edge.ns, whole_ns)),
               *edge.causes, max_findings, whole_ns, sentences);
  };

  const bool edge_leads = larger.ns > idle_ns + device.collective;
  if (edge_leads) add_edge(larger, kMaxFindings);
  if (idle_ns > 0) {
    add_causes(fmt::format("{} was idle {} of the run", name, percent(idle_ns, device.span)),
               device.idle, kMaxFindings, whole_ns, sentences);
  } else if (device.span > 0) {
    sentences.push_back(name + " was never idle between its first work and its last.");
  }
  if (!edge_leads && 10 * larger.ns >= whole_ns) add_edge(larger, 1);
  if (10 * smaller.ns >= whole_ns) add_edge(smaller, 1);
}

void add_device(const DeviceSummary& device, bool one_host, Sentences& sentences) {
  const std::string name = printable(device_name(device, one_host));
  add_idle_findings(device, name, sentences);
  // Collective kernels are mentioned if they ran alone for more than 1 % of the run.
  if (100 * device.collective > device.span) {
    sentences.push_back(fmt::format(
        "For {} of the run, {} ran only collective kernels, which spin while they wait.",
        percent(device.collective, device.span), name));
  }
}

void add_without_gpu(const analysis::WithoutGpu& job, Sentences& sentences) {
  const uint64_t ns = total_ns(job.causes);
  add_causes(
      fmt::format("No GPU work was recorded in {} of process {}", format_duration(ns), job.pid),
      job.causes, kMaxFindings, ns, sentences);
}

void add_straggler(const std::vector<analysis::Rank>& ranks, Sentences& sentences) {
  if (ranks.empty()) return;
  uint64_t longest_wait = 0;
  for (const analysis::Rank& rank : ranks) longest_wait = std::max(longest_wait, rank.waited());
  for (const analysis::Rank& rank : ranks) {
    if (!rank.is_straggler) continue;
    sentences.push_back(
        fmt::format("The others wait for rank {}{}: it waited {} for them, and they up to {}.",
                    rank.rank, rank.host.empty() ? "" : " on " + printable(rank.host),
                    format_duration(rank.waited()), format_duration(longest_wait)));
    return;
  }
  sentences.emplace_back("No one rank holds up the others.");
}

// Says what the recording lacked, if that leaves more than a tenth of the idle time unexplained.
void add_missing_data(const DeviceSummary& device, Sentences& sentences) {
  const std::vector<IdleCause>* largest = &device.idle;
  for (const std::vector<IdleCause>* edge : {&device.lead, &device.tail}) {
    if (total_ns(*edge) > total_ns(*largest)) largest = edge;
  }
  for (const std::vector<IdleCause>* causes : {largest, &device.idle}) {
    for (const IdleCause& cause : *causes) {
      if (cause.remedies.empty() || 10 * cause.ns <= total_ns(*causes)) continue;
      sentences.push_back(
          fmt::format("Some causes are unknown because {}.", cause.remedies[0].name));
      return;
    }
  }
}

// The time of a lost kernel counts as idle, so the reader must know if there are many.
void add_lost_kernels(const analysis::Report& report, Sentences& sentences) {
  uint64_t recorded = 0, lost = 0;
  const perfdata::Loss* largest = nullptr;
  for (const DeviceSummary& device : report.gpu.devices) recorded += device.dispatches;
  for (const perfdata::Loss& loss : report.losses) {
    if (!loss.stream.starts_with("kernels") && !loss.stream.ends_with("_dispatch")) continue;
    lost += loss.count;
    if (largest == nullptr || loss.count > largest->count) largest = &loss;
  }
  if (largest == nullptr || 20 * lost < recorded + lost) return;
  sentences.push_back(
      fmt::format("{} of the GPU's work is missing from the recording ({}), so it may have been "
                  "less idle than it seems.",
                  percent(lost, recorded + lost), printable(largest->cause)));
}

void add_largest_kernel(const std::vector<analysis::Kernel>& kernels, Sentences& sentences) {
  if (kernels.size() < 2) return;
  uint64_t total_ns = 0;
  for (const analysis::Kernel& kernel : kernels) total_ns += kernel.duration.total();
  sentences.push_back(fmt::format("The largest kernel, {}, took {} of all kernel time.",
                                  short_name(kernels[0].name),
                                  percent(kernels[0].duration.total(), total_ns)));
}

}  // namespace

std::string device_name(const timeline::TraceDevice& device, bool one_host) {
  return fmt::format("GPU {}{}", device.id,
                     one_host || device.host.empty() ? "" : " of " + device.host);
}

std::vector<std::string> findings(const analysis::Report& report) {
  Sentences sentences;
  add_straggler(report.ranks, sentences);
  const std::vector<DeviceSummary>& devices = report.gpu.devices;
  add_without_gpu(report.without_gpu, sentences);
  if (devices.empty()) return sentences;
  add_lost_kernels(report, sentences);

  // A device that runs only collective kernels is mostly waiting, so that time counts as lost too.
  const auto lost_ns = [&](size_t index) {
    const DeviceSummary& device = devices[index];
    return idle_ns_of(device) + device.collective + total_ns(device.lead) + total_ns(device.tail);
  };
  const std::vector<size_t> order = analysis::sorted_indexes(
      devices.size(), [&](size_t a, size_t b) { return lost_ns(a) > lost_ns(b); });
  for (size_t i = 0; i < std::min(order.size(), kMaxDevices); ++i)
    add_device(devices[order[i]], report.one_host, sentences);
  add_missing_data(devices[order[0]], sentences);
  add_largest_kernel(report.gpu.kernels, sentences);
  return sentences;
}

}  // namespace weave::report
