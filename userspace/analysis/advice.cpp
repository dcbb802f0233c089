#include "analysis/advice.h"

#include <algorithm>
#include <map>

#include "analysis/analyses.h"
#include "analysis/collectives.h"
#include "analysis/host_timeline.h"
#include "analysis/idle.h"
#include "analysis/range_names.h"
#include "analysis/replay.h"
#include "analysis/sort_rows.h"
#include "analysis/thread_ties.h"
#include "analysis/what_if.h"
#include "base/error.h"

namespace weave::analysis {
namespace {

// Advice must gain at least 1/N of the run. A rule is tried if its evidence is half of that.
constexpr uint64_t kLeastGain = 20;
constexpr size_t kMaxHostFunctions = 3;

class Adviser {
 public:
  explicit Adviser(Analyses& analyses)
      : analyses_(analyses), trace_(analyses.trace), rules_(trace_, analyses.code) {
    const Interval run = trace_.gpu_extent();
    least_evidence_ns_ = analyses.selection.overlap(run.start, run.end) / kLeastGain / 2;
    std::vector<uint64_t> idle_ns(trace_.devices.size());
    for (const IdleTotal& total : analyses.idle().idle) {
      if (total.part == IdlePart::kBetween) idle_ns[total.device] += total.ns;
    }
    is_ever_idle_ = std::ranges::max(idle_ns) > least_evidence_ns_;
  }

  RuleFinder& rules() { return rules_; }

  std::vector<Scenario> scenarios_to_try(const std::optional<Straggler>& straggler) {
    std::map<Rule, uint64_t> by_rule;
    std::map<uint32_t, uint64_t> by_function;
    for (const IdleTotal& total : analyses_.idle().idle) {
      const std::optional<Rule> rule = rule_of(total);
      if (rule == Rule::kHostCode) {
        by_function[analyses_.function_id(total.stack, total.range)] += total.ns;
      } else if (rule) {
        by_rule[*rule] += total.ns;
      }
    }
    std::erase_if(by_rule, [&](const auto& entry) { return entry.second <= least_evidence_ns_; });

    // Idle time does not show these by its cause or its stack.
    const CallRoles& roles = analyses_.roles();
    for (const auto& [rule, may_apply] :
         {std::pair(Rule::kDataLoading, is_ever_idle_ && !rules_.loader_times().empty()),
          std::pair(Rule::kLaunchBound, is_ever_idle_ && roles.launch_runs.longest_interval_ns > 0),
          std::pair(Rule::kNeedlessSync, is_ever_idle_ && roles.wait_count > 2),
          std::pair(Rule::kPageableCopy, roles.pageable_bytes > 0),
          std::pair(Rule::kExposedCommunication, !analyses_.collectives().list.empty())}) {
      if (may_apply) by_rule.try_emplace(rule);
    }

    std::vector<Scenario> scenarios;
    if (straggler)
      scenarios.push_back({.rule = Rule::kStraggler, .straggler = straggler->device_slots});
    for (const auto& [rule, ns] : by_rule) scenarios.push_back({.rule = rule});
    std::vector<std::pair<uint32_t, uint64_t>> functions(by_function.begin(), by_function.end());
    sort_rows(functions, [](const auto& a, const auto& b) { return a.second > b.second; });
    functions.resize(std::min(functions.size(), kMaxHostFunctions));
    for (const auto& [function, ns] : functions) {
      if (ns > least_evidence_ns_)
        scenarios.push_back({.rule = Rule::kHostCode, .function = function});
    }
    return scenarios;
  }

  void add_evidence(const Scenario& scenario, Advice& advice) {
    if (advice.rule == Rule::kNeedlessSync) {
      advice.count = count_waits();
      return add_calls([](CallRole role) { return role.waits; }, advice);
    }
    if (advice.rule == Rule::kPageableCopy) {
      advice.count = analyses_.roles().pageable_bytes;
      return add_calls([](CallRole role) { return role.stages_copy; }, advice);
    }
    advice.evidence =
        make_idle_table(trace_, analyses_.idle(), analyses_.code, [&](const IdleTotal& total) {
          return rule_of(total) == advice.rule &&
                 (advice.rule != Rule::kHostCode ||
                  analyses_.function_id(total.stack, total.range) == scenario.function);
        });
    // All of a loader's time may have gone to the functions that it called.
    if (advice.rule == Rule::kDataLoading && advice.evidence.empty() &&
        !rules_.loader_times().empty())
      advice.evidence =
          table_of({{.range = rules_.loader_times().first_name(), .ns = advice.removed_ns}});
  }

 private:
  std::optional<Rule> rule_of(const IdleTotal& total) {
    if (total.part != IdlePart::kBetween || total.missing == MissingData::kLaunchCall)
      return std::nullopt;
    return rules_.rule_of(total.cause, total.stack, total.call, total.range);
  }

  std::vector<IdleCause> table_of(std::vector<IdleTotal> list) {
    IdleTotals totals;
    totals.idle = std::move(list);
    return make_idle_table(trace_, totals, analyses_.code, [](const IdleTotal&) { return true; });
  }

  bool is_in_run(const timeline::ThreadSlice& call) const {
    return analyses_.selection.has(call) && analyses_.selection.has_gpu_of(call.pid) &&
           call.end > trace_.gpu_slices.front().start && call.end <= trace_.gpu_slices.back().start;
  }

  // Waits with no kernel launched between them are one.
  uint64_t count_waits() const {
    uint64_t count = 0;
    bool has_waited = false;
    for (const timeline::ThreadSlice& call : trace_.calls) {
      const CallRole role = analyses_.roles().of(call);
      if (role.launches_kernel) has_waited = false;
      if (role.waits && !std::exchange(has_waited, true) && is_in_run(call)) ++count;
    }
    return count;
  }

  template <class HasRole>
  void add_calls(HasRole has_role, Advice& advice) {
    FlatMap<IdleTotal> sums;
    for (const timeline::ThreadSlice& call : trace_.calls) {
      if (!has_role(analyses_.roles().of(call)) || !is_in_run(call)) continue;
      const StackId stack = analyses_.gaps.stack_of(&call);
      const uint32_t range = trace_.ranges.empty() || analyses_.code.has_own_frame(stack)
                                 ? kNoName
                                 : analyses_.host_timeline().range_names().at(call.tid, call.start);
      IdleTotal& sum = sums[{uint64_t{stack} << 32 | range, call.name}];
      sum = {.cause = Cause::kApiCall,
             .stack = stack,
             .call = call.name,
             .range = range,
             .ns = sum.ns + (call.end - call.start)};
    }
    std::vector<IdleTotal> list;
    for (const auto& [key, sum] : sums.entries()) list.push_back(sum);
    advice.evidence = table_of(std::move(list));
  }

  Analyses& analyses_;
  const timeline::Trace& trace_;
  RuleFinder rules_;
  uint64_t least_evidence_ns_ = 0;
  bool is_ever_idle_ = false;
};

Framework framework_of(const timeline::Trace& trace) {
  for (const timeline::Input& input : trace.inputs) {
    if (input.import_format.starts_with("PyTorch")) return Framework::kPyTorch;
    if (input.import_format.starts_with("XLA")) return Framework::kJax;
  }
  for (const symbols::Frame& frame : trace.stacks.frames()) {
    if (frame.file.find("/torch/") != std::string::npos) return Framework::kPyTorch;
    if (frame.file.find("/jax/") != std::string::npos) return Framework::kJax;
  }
  Framework framework = Framework::kCuda;
  for (uint32_t id = 0; id < trace.names.size(); ++id) {
    const std::string& name = trace.names.text(id);
    if (name.starts_with("aten::") || name.find("at::native::") != std::string::npos)
      return Framework::kPyTorch;
    if (name.starts_with("clEnqueue")) framework = Framework::kOpenCl;
    if (name.starts_with("hip")) framework = Framework::kHip;
  }
  return framework;
}

}  // namespace

Answers find_answers(Analyses& analyses, const std::vector<Rank>& ranks,
                     const std::vector<Scaling>& scalings) {
  Answers answers;
  const ThreadTies ties(analyses);
  answers.straggler = find_straggler(analyses, ranks, ties);
  if (analyses.trace.gpu_slices.empty()) {
    if (!scalings.empty()) throw Error("--what-if: the recording has no GPU work");
    return answers;
  }

  Adviser adviser(analyses);
  std::vector<Scenario> scenarios = adviser.scenarios_to_try(answers.straggler);
  WhatIfFactors factors(analyses.trace, scalings);
  if (!scalings.empty()) scenarios.push_back({.what_if = &factors});
  Replay result = replay(analyses, ties, adviser.rules(), scenarios);
  if (!scalings.empty() && result.now_ns == 0)
    throw Error("--what-if: no GPU work starts in the selected part of the recording");

  for (size_t i = 0; i < scenarios.size(); ++i) {
    const Prediction& prediction = result.predictions[i];
    if (!scenarios[i].rule) {
      answers.what_if = {scalings, result.now_ns - static_cast<uint64_t>(prediction.gain_ns),
                         prediction.lead_gain_ns, factors.unscaled_work_ns()};
    } else if (prediction.gain_ns > static_cast<int64_t>(result.now_ns / kLeastGain)) {
      answers.advice.push_back({.rule = *scenarios[i].rule,
                                .gain_ns = static_cast<uint64_t>(prediction.gain_ns),
                                .removed_ns = prediction.removed_ns});
      adviser.add_evidence(scenarios[i], answers.advice.back());
    }
  }
  // The replay lets a wait for an unknown loader overlap the GPU's work. But the loader would be no
  // quicker for that.
  if (result.lacks_wakers &&
      std::ranges::count(answers.advice, Rule::kDataLoading, &Advice::rule) > 0)
    std::erase_if(answers.advice,
                  [](const Advice& advice) { return advice.rule == Rule::kNeedlessSync; });
  sort_rows(answers.advice, [](const Advice& a, const Advice& b) { return a.gain_ns > b.gain_ns; });
  answers.run_ns = result.now_ns;
  answers.missing_edges = std::move(result.missing_edges);
  answers.critical_path = std::move(result.critical_path);
  answers.launch_interval_ns = analyses.roles().launch_runs.usual_interval_ns;
  answers.framework = framework_of(analyses.trace);
  return answers;
}

}  // namespace weave::analysis
