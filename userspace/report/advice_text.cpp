#include "report/advice_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "base/step_names.h"
#include "base/strings.h"
#include "base/text.h"
#include "report/idle_phrases.h"
#include "report/numbers.h"

namespace weave::report {
namespace {

using analysis::Advice;
using analysis::Framework;
using analysis::Report;
using analysis::Rule;

// A remedy is the subject of "... would cut the run".
struct Remedy {
  Rule rule;
  std::optional<Framework> framework;
  const char* text;
};

// The first row that fits is used, so each rule ends with a row for any framework.
constexpr Remedy kRemedies[] = {
    {Rule::kDataLoading, Framework::kPyTorch,
     "A loader that keeps up (more DataLoader workers, or less work for each sample)"},
    {Rule::kDataLoading, Framework::kJax,
     "A loader that keeps up (more workers, and jax.device_put a batch ahead)"},
    {Rule::kDataLoading, {}, "A loader that keeps up (a batch ahead, on more threads)"},
    {Rule::kLaunchBound, Framework::kPyTorch,
     R"(A CUDA graph (torch.compile with mode="reduce-overhead"))"},
    {Rule::kLaunchBound, Framework::kJax, "One jax.jit around the whole step"},
    {Rule::kLaunchBound, Framework::kCuda, "A CUDA graph, or fused kernels,"},
    {Rule::kLaunchBound, Framework::kHip, "A HIP graph, or fused kernels,"},
    {Rule::kLaunchBound, {}, "Fewer, larger kernels"},
    {Rule::kNeedlessSync, Framework::kPyTorch,
     "Keeping values on the GPU (no .item(), .cpu() or synchronize() in each step)"},
    {Rule::kNeedlessSync, Framework::kJax,
     "Reading results a step later (no block_until_ready() or float() in each step)"},
    {Rule::kNeedlessSync, {}, "Waiting only when a result is needed, or a step later,"},
    {Rule::kPageableCopy, Framework::kPyTorch,
     "Pinned memory (pin_memory=True, non_blocking=True)"},
    {Rule::kPageableCopy, Framework::kCuda,
     "Pinned memory (cudaHostAlloc), copied on its own stream,"},
    {Rule::kPageableCopy, Framework::kHip,
     "Pinned memory (hipHostMalloc), copied on its own stream,"},
    {Rule::kPageableCopy, {}, "Pinned memory, copied ahead of its use,"},
    {Rule::kGil, {}, "Moving the other threads' work to processes"},
    {Rule::kGc, {}, "Collecting less (gc.freeze() after set-up, or a higher gc.set_threshold())"},
    {Rule::kCompilation, Framework::kPyTorch,
     "Fixed or dynamic shapes, and a warm cache (TORCH_LOGS=recompiles says why it compiles),"},
    {Rule::kCompilation, Framework::kJax, "Fixed shapes, and a warm jax_compilation_cache_dir,"},
    {Rule::kCompilation, {}, "Compiling once, ahead of the loop,"},
    {Rule::kAllocation, Framework::kPyTorch,
     "Reusing memory (no empty_cache(); PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True)"},
    {Rule::kAllocation, {}, "Allocating once, or from a pool,"},
    {Rule::kBlockingIo, {}, "Moving that I/O to a background thread"},
    {Rule::kCpuContention, {}, "A CPU for it (fewer busy threads, or a larger quota or CPU set)"},
    {Rule::kHostCode, {}, "Speeding that up, or running it while the GPU works,"},
    {Rule::kExposedCommunication, Framework::kPyTorch,
     "Sending less, or overlapping it with computation (DDP's bucket_cap_mb, FSDP's prefetching),"},
    {Rule::kExposedCommunication, Framework::kJax,
     "Sending less, or overlapping it (--xla_gpu_enable_latency_hiding_scheduler),"},
    {Rule::kExposedCommunication, {}, "Sending less, or overlapping it with computation,"},
    {Rule::kStraggler, {}, "Making it as quick as the others"},
};

std::string gain_sentence(const analysis::Answers& answers, const Advice& advice) {
  const Remedy* remedy = std::ranges::find_if(kRemedies, [&](const Remedy& row) {
    return row.rule == advice.rule &&
           row.framework.value_or(answers.framework) == answers.framework;
  });
  return fmt::format("{} would cut the run by up to {} ({}).", remedy->text,
                     percent(advice.gain_ns, answers.run_ns), format_duration(advice.gain_ns));
}

// Returns a clause such as ", mostly in load (data.py:8), waiting for the disk", or nothing.
std::string place_clause(const Advice& advice) {
  const std::vector<Stall> stalls = largest_stalls(advice.evidence, 1);
  if (stalls.empty()) return "";
  const uint64_t ns = stalls[0].function.ns, all_ns = total_ns(advice.evidence);
  if (10 * ns < all_ns || is_named_as_step(stalls[0].function.function)) return "";
  if (10 * ns >= 9 * all_ns) return " " + stalls[0].describe();
  if (2 * ns > all_ns) return ", mostly " + stalls[0].describe();
  return fmt::format(", {} of it {}", percent(ns, all_ns), stalls[0].describe());
}

// A few long kernels can make the mean hide that most are short.
std::string kernel_lengths(const Report& report) {
  const std::vector<analysis::Kernel>& kernels = report.gpu.kernels;
  uint64_t count = 0, ns = 0;
  for (const analysis::Kernel& kernel : kernels) {
    count += kernel.duration.count();
    ns += kernel.duration.total();
  }
  if (count == 0) return "It only copies";
  if (2 * ns / count < report.answers.launch_interval_ns)
    return fmt::format("Its {} kernels average {}", format_count(count),
                       format_duration(ns / count));
  Distribution all;
  for (const analysis::Kernel& kernel : kernels) all.merge(kernel.duration);
  return fmt::format("Half of its {} kernels take at most {}", format_count(count),
                     format_duration(all.percentile(50)));
}

std::string communication_evidence(const Report& report) {
  uint64_t exposed_ns = 0;
  for (const analysis::DeviceSummary& device : report.gpu.devices)
    exposed_ns = std::max(exposed_ns, device.communication - device.overlapped);
  return fmt::format(
      "Communication is exposed: for {}, a GPU runs collectives and no other kernel.",
      format_duration(exposed_ns));
}

std::string evidence_sentence(const Report& report, const Advice& advice) {
  const std::string time = format_duration(advice.removed_ns), place = place_clause(advice);
  switch (advice.rule) {
    case Rule::kDataLoading:
      return fmt::format("Data loading holds up the GPU: the job spends {}{}.", time, place);
    case Rule::kLaunchBound:
      if (4 * advice.gain_ns < report.answers.run_ns) {
        return fmt::format("Parts of the run are launch-bound: the host needs {} for each launch.",
                           format_duration(report.answers.launch_interval_ns));
      }
      return fmt::format(
          "The job is launch-bound. {}, and the host needs {} from one launch to the next.",
          kernel_lengths(report), format_duration(report.answers.launch_interval_ns));
    case Rule::kNeedlessSync:
      return fmt::format(
          "The host waits for the GPU {} times, when it could be preparing the next work: {}{}.",
          format_count(advice.count), time, place);
    case Rule::kPageableCopy:
      return fmt::format("Copying {} of pageable memory blocks the host for {}{}.",
                         format_amount(static_cast<double>(advice.count), "bytes"), time, place);
    case Rule::kGil:
      return fmt::format("Other threads hold the GIL: the launching thread loses {}{}.", time,
                         place);
    case Rule::kGc:
      return fmt::format("Python's garbage collector stops the job for {}{}.", time, place);
    case Rule::kCompilation:
      return fmt::format("The job compiles or loads code while it runs: {}{}.", time, place);
    case Rule::kAllocation:
      return fmt::format("The job allocates and frees memory while it runs: {}{}.", time, place);
    case Rule::kBlockingIo:
      return fmt::format("The launching thread blocks on I/O: {}{}.", time, place);
    case Rule::kCpuContention:
      return fmt::format("The launching thread is short of CPU time: it loses {}{}.", time, place);
    case Rule::kHostCode:
      return fmt::format("Host code holds up the GPU: {}{}.", time, place);
    case Rule::kExposedCommunication:
      return communication_evidence(report);
    case Rule::kStraggler:
      break;
  }
  return "";
}

// Returns a sentence, with a space before it, on what made the straggler late or else on what it
// did while the others waited.
std::string straggler_activities(const analysis::Straggler& straggler) {
  constexpr size_t kMaxActivities = 2;
  if (straggler.excess) {
    return fmt::format(" It spent {} more than they did {}.", format_duration(straggler.excess->ns),
                       describe(*straggler.excess));
  }
  std::vector<std::string> parts;
  for (const analysis::Activity& activity : straggler.activities) {
    if (parts.size() == kMaxActivities || (!parts.empty() && 10 * activity.ns < straggler.late_ns))
      break;
    parts.push_back(format_duration(activity.ns) + " " + describe(activity));
  }
  std::string text;
  if (!parts.empty()) {
    text = fmt::format(" Of the {} by which it was late, it spent {}.",
                       format_duration(straggler.late_ns), join(parts, "; and "));
  }
  if (10 * straggler.unrecorded_ns > straggler.late_ns) {
    text += fmt::format(" Its recording starts {} after the others began to wait.",
                        format_duration(straggler.unrecorded_ns));
  }
  return text;
}

std::string signed_change(uint64_t before_ns, uint64_t after_ns) {
  const uint64_t ns = std::max(before_ns, after_ns) - std::min(before_ns, after_ns);
  if (1000 * ns < before_ns) return "no change";
  return percent(ns, before_ns) + (after_ns < before_ns ? " less" : " more");
}

}  // namespace

std::string advice_text(const Report& report, const Advice& advice) {
  if (advice.rule == Rule::kStraggler) return straggler_text(report);
  return evidence_sentence(report, advice) + " " + gain_sentence(report.answers, advice);
}

std::string straggler_text(const Report& report) {
  const analysis::Straggler& straggler = report.answers.straggler.value();
  std::string text = fmt::format(
      "The others wait for rank {}{}: it waited {} for them, and they up to {}.", straggler.rank,
      straggler.host.empty() ? "" : " on " + printable(straggler.host),
      format_duration(straggler.own_wait_ns), format_duration(straggler.longest_wait_ns));
  if (straggler.last_count > 0) {
    text += fmt::format(" It was the last to reach {} of {}.", format_count(straggler.last_count),
                        counted(straggler.collective_count, "collective"));
  }
  text += straggler_activities(straggler);
  for (const Advice& advice : report.answers.advice) {
    if (advice.rule == Rule::kStraggler) text += " " + gain_sentence(report.answers, advice);
  }
  return text;
}

std::string what_if_text(const analysis::Answers& answers) {
  const analysis::WhatIf& what_if = answers.what_if.value();
  std::vector<std::string> changes;
  changes.reserve(what_if.scalings.size());
  for (const auto& [glob, factor] : what_if.scalings) {
    changes.push_back(factor == 0
                          ? printable(glob) + " took no time"
                          : fmt::format("{} took {:g} times as long", printable(glob), factor));
  }
  std::string text =
      fmt::format("If {}, the run would take {} instead of {}: {}.", join(changes, " and "),
                  format_duration(what_if.predicted_ns), format_duration(answers.run_ns),
                  signed_change(answers.run_ns, what_if.predicted_ns));
  const auto lead_ns = static_cast<uint64_t>(std::abs(what_if.lead_gain_ns));
  if (20 * lead_ns > answers.run_ns) {
    text += fmt::format(" Its first work would also start {} {}.", format_duration(lead_ns),
                        what_if.lead_gain_ns > 0 ? "earlier" : "later");
  }
  if (50 * what_if.unscaled_work_ns > answers.run_ns) {
    text += fmt::format(" That scales only the host's time, not the {} of GPU work launched in it.",
                        format_duration(what_if.unscaled_work_ns));
  }
  if (!answers.missing_edges.empty()) {
    text += fmt::format(
        " This is only a bound: the recording does not show {}, so those waits keep their length.",
        join(answers.missing_edges, ", nor "));
  }
  return text;
}

}  // namespace weave::report
