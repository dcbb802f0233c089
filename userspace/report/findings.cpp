#include "report/findings.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "analysis/sort_rows.h"
#include "base/text.h"
#include "report/advice_text.h"
#include "report/ending_findings.h"
#include "report/idle_phrases.h"
#include "report/numbers.h"

namespace weave::report {
namespace {

using analysis::DeviceSummary;
using analysis::IdleCause;
using Sentences = std::vector<std::string>;

constexpr size_t kMaxAdvice = 3, kMaxOutliers = 2;
constexpr size_t kMaxStalls = 3;  // For one stretch of idle time.

uint64_t idle_ns_of(const DeviceSummary& device) { return device.span - device.busy; }

// Completes the opening with the largest stall. Another needs 5 % of that idle time and 0.5 % of
// `whole_ns`.
void add_causes(const std::string& opening, const std::vector<IdleCause>& causes, size_t max_stalls,
                uint64_t whole_ns, Sentences& sentences) {
  const uint64_t idle_ns = total_ns(causes);
  const std::vector<Stall> found = largest_stalls(causes, max_stalls);
  for (const Stall& stall : found) {
    const uint64_t ns = stall.function.ns;
    const std::string share = percent(ns, idle_ns);
    if (&stall == &found.front()) {
      sentences.push_back(fmt::format("{}; {} of that {}.", opening, share, stall.describe()));
    } else if (20 * ns >= idle_ns && 200 * ns >= whole_ns) {
      sentences.push_back(
          fmt::format("Another {} ({}) was {}.", share, format_duration(ns), stall.describe()));
    }
  }
}

// The time before a GPU's first work, or after its last.
struct Edge {
  const std::vector<IdleCause>* causes;
  const char* when;
  uint64_t ns = total_ns(*causes);
};

class DeviceFindings {
 public:
  DeviceFindings(const DeviceSummary& device, bool one_host)
      : device_(device), name_(printable(device_name(device, one_host))) {
    if (larger_.ns < smaller_.ns) std::swap(larger_, smaller_);
  }

  // A job that hangs at its end has a worse problem than any that advice could mend.
  bool has_hung() const {
    constexpr uint64_t kSlowExitNs = 1'000'000'000;
    return larger_.causes == &device_.tail && larger_.ns > std::max(device_.span, kSlowExitNs);
  }

  // An edge comes first if it is the largest loss. Otherwise it gets one sentence, and only if it
  // is a tenth of all the time.
  void add(size_t max_stalls, Sentences& sentences) const {
    const uint64_t idle_ns = idle_ns_of(device_);
    const bool edge_leads =
        larger_.ns > idle_ns + device_.collective && 100 * larger_.ns >= whole_ns();
    if (edge_leads) add_edge(larger_, max_stalls, sentences);
    if (idle_ns > 0) {
      add_causes(fmt::format("{} was idle {} of the run", name_, percent(idle_ns, device_.span)),
                 device_.idle, max_stalls, whole_ns(), sentences);
    } else if (device_.span > 0) {
      sentences.push_back(name_ + " was never idle between its first work and its last.");
    }
    if (!edge_leads && 10 * larger_.ns >= whole_ns()) add_edge(larger_, 1, sentences);
    if (10 * smaller_.ns >= whole_ns()) add_edge(smaller_, 1, sentences);
    if (100 * device_.communication > device_.span) {
      sentences.push_back(fmt::format(
          "{} ran collective kernels for {} of the run, and other kernels overlapped {} of that.",
          name_, percent(device_.communication, device_.span),
          percent(device_.overlapped, device_.communication)));
    }
  }

 private:
  uint64_t whole_ns() const { return larger_.ns + device_.span + smaller_.ns; }

  void add_edge(const Edge& edge, size_t max_stalls, Sentences& sentences) const {
    add_causes(fmt::format("{} was idle for {} {}, {} of the time recorded", name_,
                           format_duration(edge.ns), edge.when, percent(edge.ns, whole_ns())),
               *edge.causes, max_stalls, whole_ns(), sentences);
  }

  const DeviceSummary& device_;
  std::string name_;
  Edge larger_ = {&device_.lead, "before its first work"};
  Edge smaller_ = {&device_.tail, "after its last work"};
};

void add_without_gpu(const analysis::WithoutGpu& job, Sentences& sentences) {
  const uint64_t ns = total_ns(job.causes);
  add_causes(
      fmt::format("No GPU work was recorded in {} of process {}", format_duration(ns), job.pid),
      job.causes, kMaxStalls, ns, sentences);
}

void add_ranks(const analysis::Report& report, Sentences& sentences) {
  const analysis::WorldSize& size = report.world_size;
  // What the ranks did before matters little once they hang, and would seem to contradict that.
  if (report.ending.has_hang_in_collective()) return;
  if (report.answers.straggler) {
    sentences.push_back(straggler_text(report));
  } else if (!report.ranks.empty() && size.missing() == 0) {
    sentences.emplace_back("No one rank holds up the others.");
  }
  if (size.missing() == 0) return;
  sentences.push_back(fmt::format(
      "{} of the job's {} ranks {} missing, so the one that holds up the others may not be here.",
      format_count(size.missing()), format_count(size.all), size.missing() == 1 ? "is" : "are"));
}

void add_advice(const analysis::Report& report, Sentences& sentences) {
  size_t count = 0;
  for (const analysis::Advice& advice : report.answers.advice) {
    if (advice.rule != analysis::Rule::kStraggler && count++ < kMaxAdvice)
      sentences.push_back(advice_text(report, advice));
  }
}

// `told` is a step that an earlier finding has explained.
void add_steps(const analysis::Steps& steps, std::optional<size_t> told, Sentences& sentences) {
  if (steps.list.size() < 2) return;
  const uint64_t count = steps.list.size() - steps.warm_up_count, mean_ns = steps.total_ns / count;
  const bool is_uneven = 5 * mean_ns > 6 * steps.median_ns;
  std::string text = fmt::format(
      "The median step takes {}{} ({}, from {} to {}), and the GPU is busy for {} of their time.",
      format_duration(steps.median_ns),
      is_uneven ? ", but the mean " + format_duration(mean_ns) : "", counted(count, "step"),
      format_duration(steps.min_ns), format_duration(steps.max_ns),
      percent(steps.busy_ns, steps.total_ns));
  if (steps.warm_up_count > 0) {
    const analysis::Step& last = steps.list[steps.warm_up_count - 1];
    text +=
        fmt::format(" Before them, {} of warm-up took {}.", counted(steps.warm_up_count, "step"),
                    format_duration(last.start + last.ns - steps.list[0].start));
  }
  sentences.push_back(std::move(text));

  // Of outliers with one cause, the slowest speaks for all.
  std::vector<std::string> causes;
  const std::vector<size_t> outliers = steps.slowest_outliers();
  for (const size_t index : outliers) {
    const auto excess = steps.excess.find(index);
    if (index == told) continue;
    if (causes.size() == kMaxOutliers || excess == steps.excess.end()) continue;
    const std::string& function = excess->second.place.function;
    if (std::ranges::count(causes, function) > 0) continue;
    causes.push_back(function);
    const auto alike = static_cast<uint64_t>(std::ranges::count_if(outliers, [&](size_t other) {
      const auto its = steps.excess.find(other);
      return other != index && its != steps.excess.end() && its->second.place.function == function;
    }));
    sentences.push_back(slow_step_text(steps, index));
    if (alike > 0)
      sentences.back() += fmt::format(" That also slowed {}.", counted(alike, "other step"));
  }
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
      // The findings call that time "on the host", which is all that the reader needs.
      if (cause.remedies[0].name == remedy_for(analysis::MissingData::kStatesInAnImport)) continue;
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

// A GPU that only copies counts as busy, so nothing else would say that it hardly computes.
void add_copies(const analysis::Report& report, Sentences& sentences) {
  const analysis::Answers& answers = report.answers;
  if (4 * answers.critical_path.copy_ns <= answers.run_ns || report.gpu.copies.empty()) return;
  const analysis::Copies& largest = report.gpu.copies.front();
  sentences.push_back(fmt::format(
      "Copies, not kernels, are {} of the critical path. The largest kind is {}: {} in {}.",
      percent(answers.critical_path.copy_ns, answers.run_ns), name_of(largest.kind),
      largest.bytes > 0 ? format_amount(static_cast<double>(largest.bytes), "bytes")
                        : counted(largest.duration.count(), "operation"),
      format_duration(largest.duration.total())));
}

void add_largest_kernel(const std::vector<analysis::KernelTotal>& kernels, Sentences& sentences) {
  if (kernels.size() < 2) return;
  uint64_t total_ns = 0;
  for (const analysis::KernelTotal& kernel : kernels) total_ns += kernel.ns;
  sentences.push_back(fmt::format("The largest kernel, {}, took {} of all kernel time.",
                                  short_name(kernels[0].name), percent(kernels[0].ns, total_ns)));
}

}  // namespace

std::string device_name(const timeline::TraceDevice& device, bool one_host) {
  return fmt::format("GPU {}{}", device.id,
                     one_host || device.host.empty() ? "" : " of " + device.host);
}

// A device that runs only collective kernels is mostly waiting, so that time counts as lost too.
std::vector<const DeviceSummary*> devices_by_interest(const analysis::Report& report) {
  const std::optional<analysis::Straggler>& straggler = report.answers.straggler;
  const auto interest_of = [&](const DeviceSummary* device) {
    const bool is_straggler = straggler &&
                              (straggler->host.empty() || straggler->host == device->host) &&
                              std::ranges::count(straggler->devices, device->id) > 0;
    return std::pair(is_straggler, idle_ns_of(*device) + device->collective +
                                       total_ns(device->lead) + total_ns(device->tail));
  };
  std::vector<const DeviceSummary*> devices;
  devices.reserve(report.gpu.devices.size());
  for (const DeviceSummary& device : report.gpu.devices) devices.push_back(&device);
  analysis::sort_rows(devices, [&](const DeviceSummary* a, const DeviceSummary* b) {
    return interest_of(a) > interest_of(b);
  });
  return devices;
}

std::vector<std::string> findings(const analysis::Report& report) {
  Sentences sentences;
  if (report.answers.what_if) sentences.push_back(what_if_text(report.answers));
  for (std::string& sentence : ending_findings(report)) sentences.push_back(std::move(sentence));
  if (report.answers.straggler || report.gpu.devices.empty()) add_ranks(report, sentences);
  add_without_gpu(report.without_gpu, sentences);
  if (report.gpu.devices.empty()) return sentences;
  add_lost_kernels(report, sentences);

  const DeviceSummary& device = *devices_by_interest(report).front();
  const DeviceFindings of_device(device, report.one_host);
  // Advice has named the largest stalls already.
  const size_t max_stalls = report.answers.advice.empty() ? kMaxStalls : 1;
  if (of_device.has_hung()) of_device.add(kMaxStalls, sentences);
  add_advice(report, sentences);
  add_copies(report, sentences);
  if (!report.answers.straggler) add_ranks(report, sentences);
  if (!of_device.has_hung()) of_device.add(max_stalls, sentences);
  add_steps(report.steps, triggering_step(report), sentences);
  add_missing_data(device, sentences);
  add_largest_kernel(report.gpu.kernel_totals, sentences);
  return sentences;
}

}  // namespace weave::report
