#include "report/ending_findings.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "report/idle_phrases.h"
#include "report/numbers.h"

namespace weave::report {
namespace {

using analysis::Cause;
using analysis::Ending;
using analysis::PresentThread;
using analysis::ProcessEnd;
using Processes = std::vector<const ProcessEnd*>;
using Sentences = std::vector<std::string>;

constexpr size_t kNameWidth = 48, kMostNamedRanks = 4;

bool is_known(const analysis::Place& place) { return place.function != analysis::kUnknownFunction; }

std::string capitalized(std::string text) {
  text[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(text[0])));
  return text;
}

std::string thread_name(const PresentThread& thread) {
  return fmt::format("thread {}{}", thread.tid,
                     thread.name.empty() ? "" : " (" + printable(thread.name) + ")");
}

std::string activity_text(const PresentThread& thread) {
  if (!thread.is_blocked && thread.cause == Cause::kUnknown)
    return "in a state that was not recorded";
  if (thread.stack.empty()) return state_text(thread) + ", and its stack was not recorded";
  return state_text(thread) +
         (is_known(thread.place) ? " in " + place_text(thread.place, kNameWidth) : "");
}

// Returns a clause such as "thread 12 (python) is waiting for a lock in load (train.py:12)".
std::string thread_clause(const ProcessEnd& process) {
  if (!process.thread) return "the recording does not show what its threads are doing";
  std::string text = thread_name(*process.thread) + " is " + activity_text(*process.thread);
  for (const auto& [thread, is_guess] : process.awaited) {
    text += is_guess ? "; it probably waits for " : "; the GIL is held by ";
    text += thread_name(thread) + ", which is " + activity_text(thread);
  }
  return text;
}

// Returns a clause such as "kernel gemm, launched by f (train.py:40), has not finished after 5 s".
std::string stuck_clause(const ProcessEnd& process) {
  const analysis::UnfinishedRow& work = *process.stuck;
  const std::string what = work.is_graph       ? "a graph"
                           : work.name.empty() ? "a kernel that the runtime did not name"
                                               : "kernel " + short_name(work.name);
  const std::string launch = is_known(work.launched_by)
                                 ? "launched by " + place_text(work.launched_by, kNameWidth)
                                 : "whose launching line was not recorded";
  if (process.candidates == 1)
    return fmt::format("{}, {}, has not finished after {}", what, launch, format_duration(work.ns));
  return fmt::format(
      "one of the next {} launches has not finished after {}, and the runtime did not say which; "
      "the first is {}, {}",
      process.candidates, format_duration(work.ns), what, launch);
}

std::string rank_name(const ProcessEnd& process) {
  return process.rank ? fmt::format("rank {}", *process.rank)
                      : fmt::format("process {}", process.pid);
}

// Returns a text such as "rank 1", "ranks 1 and 3" or "7 ranks".
std::string rank_names(const Processes& processes) {
  if (processes.size() == 1) return rank_name(*processes[0]);
  const char* noun = processes[0]->rank ? "ranks" : "processes";
  if (processes.size() > kMostNamedRanks)
    return fmt::format("{} {}", format_count(processes.size()), noun);
  std::vector<uint32_t> numbers;
  for (const ProcessEnd* process : processes)
    numbers.push_back(process->rank.value_or(process->pid));
  std::ranges::sort(numbers);
  std::string text = fmt::format("{} {}", noun, numbers[0]);
  for (size_t i = 1; i < numbers.size(); ++i)
    text += fmt::format("{} {}", i + 1 < numbers.size() ? "," : " and", numbers[i]);
  return text;
}

std::string whereabouts(const ProcessEnd& process) {
  if (process.has_exited) return "it has exited";
  return process.stuck ? stuck_clause(process) : thread_clause(process);
}

std::string stall_sentence(const ProcessEnd& process, bool one_host) {
  const std::string in_rank = process.rank ? "In " + rank_name(process) + ", " : "";
  const std::string for_time = format_duration(process.stalled_ns);
  if (process.stuck) return capitalized(in_rank + stuck_clause(process) + ".");
  if (!process.idle_gpu) {
    return fmt::format("{} has waited for other ranks for {}: {}.", capitalized(rank_name(process)),
                       for_time, thread_clause(process));
  }
  return fmt::format("{}GPU {}{} has had no work for {}: {}.", in_rank, *process.idle_gpu,
                     one_host || process.host.empty() ? "" : " of " + printable(process.host),
                     for_time, thread_clause(process));
}

uint64_t waited_ns(const ProcessEnd& process) {
  return process.stuck || !process.thread ? process.stalled_ns : process.thread->ns;
}

// A rank's recording may have ended before the others got to the collective.
void add_late_ranks(const Processes& inside, const Processes& outside, Sentences& sentences) {
  const ProcessEnd& waiter = *inside[0];
  const ProcessEnd& late = *outside[0];
  const uint64_t entered_at = waiter.time - std::min(waiter.time, waited_ns(waiter));
  const bool is_too_early = !late.has_exited && late.time < entered_at;
  sentences.push_back(
      fmt::format("{} {} {}, in which {} {} waited for {}: {}{}.", capitalized(rank_names(outside)),
                  is_too_early ? "had not, when recorded earlier, entered" : "never entered",
                  short_name(waiter.collective), rank_names(inside),
                  inside.size() == 1 ? "has" : "have", format_duration(waited_ns(waiter)),
                  outside.size() > 1 ? "in " + rank_name(late) + ", " : "", whereabouts(late)));
  for (size_t i = 1; i < std::min(outside.size(), kMostNamedRanks); ++i)
    sentences.push_back(
        fmt::format("In {}, {}.", rank_name(*outside[i]), whereabouts(*outside[i])));
  sentences.push_back(fmt::format("In {}, {}.", rank_name(waiter), whereabouts(waiter)));
}

void add_ranks_all_inside(const Ending& ending, Sentences& sentences) {
  const ProcessEnd& first = ending.hang[0];
  const std::string all = fmt::format("All {} recorded ranks", format_count(ending.hang.size()));
  const auto other = std::ranges::find_if(ending.hang, [&](const ProcessEnd& process) {
    return process.collective != first.collective;
  });
  if (other != ending.hang.end()) {
    sentences.push_back(fmt::format(
        "{} are inside collectives, but not the same one: in {}, {}, and in {}, {}.", all,
        rank_name(first), whereabouts(first), rank_name(*other), whereabouts(*other)));
    return;
  }
  sentences.push_back(fmt::format("{} have been inside {} for up to {}, so {}: in {}, {}.", all,
                                  short_name(first.collective), format_duration(waited_ns(first)),
                                  ending.missing_ranks > 0
                                      ? "the late one is probably a rank whose recording is missing"
                                      : "none of them is late",
                                  rank_name(first), whereabouts(first)));
}

void add_collective_hang(const Ending& ending, Sentences& sentences) {
  Processes inside, outside;
  for (const ProcessEnd& process : ending.hang)
    (process.collective.empty() ? outside : inside).push_back(&process);
  if (outside.empty()) {
    add_ranks_all_inside(ending, sentences);
  } else {
    add_late_ranks(inside, outside, sentences);
  }
  if (ending.missing_ranks > 0) {
    sentences.push_back(fmt::format("The recordings of at least {} are missing.",
                                    counted(ending.missing_ranks, "rank")));
  }
}

void add_hang(const analysis::Report& report, Sentences& sentences) {
  const Ending& ending = report.ending;
  const ProcessEnd& first = ending.hang[0];
  if (ending.hang.size() > 1) {
    add_collective_hang(ending, sentences);
  } else {
    sentences.push_back(stall_sentence(first, report.one_host));
    if (first.stuck && first.thread) sentences.push_back("Meanwhile " + thread_clause(first) + ".");
    if (ending.has_hang_in_collective()) {
      sentences.emplace_back(
          "That is a wait for other ranks. Give the recordings of all ranks to one report, and it "
          "names the rank that is late.");
    }
  }
  if (ending.exit_status != 0)
    sentences.push_back(fmt::format("The job then ended with status {}.", ending.exit_status));
}

const perfdata::DumpWindow* slow_step_window(const Ending& ending) {
  for (const analysis::InputWindow& dump : ending.windows) {
    if (dump.window.cause == perfdata::DumpCause::kSlowStep) return &dump.window;
  }
  return nullptr;
}

}  // namespace

std::string state_text(const PresentThread& thread) {
  if (!thread.collective.empty()) return "inside " + short_name(thread.collective);
  if (!thread.call.empty()) return "inside " + short_name(thread.call);
  if (thread.cause == Cause::kUnknown) return thread.is_blocked ? "blocked" : "not recorded";
  return analysis::kCauses[static_cast<size_t>(thread.cause)].phrase;
}

// The recorder may draw a step's bounds at other events than the report does, so the lengths need
// only be alike. The latest such step is the one.
std::optional<size_t> triggering_step(const analysis::Report& report) {
  const perfdata::DumpWindow* window = slow_step_window(report.ending);
  if (window == nullptr) return std::nullopt;
  const analysis::Steps& steps = report.steps;
  for (auto entry = steps.excess.rbegin(); entry != steps.excess.rend(); ++entry) {
    const uint64_t ns = steps.list[entry->first].ns;
    if (4 * std::min(ns, window->trigger_ns) >= 3 * std::max(ns, window->trigger_ns))
      return entry->first;
  }
  return std::nullopt;
}

std::string slow_step_text(const analysis::Steps& steps, size_t index) {
  const analysis::Activity& excess = steps.excess.at(index);
  return fmt::format("Step {} took {} times the median: {} {}.", index,
                     format_ratio(steps.list[index].ns, steps.median_ns),
                     format_duration(excess.ns), describe(excess));
}

std::vector<std::string> ending_findings(const analysis::Report& report) {
  Sentences sentences;
  if (!report.ending.hang.empty()) add_hang(report, sentences);
  if (const std::optional<size_t> step = triggering_step(report)) {
    sentences.push_back(slow_step_text(report.steps, *step));
  } else if (const perfdata::DumpWindow* window = slow_step_window(report.ending)) {
    sentences.push_back(
        fmt::format("A step took {}, but the selected time does not have it and usual steps to "
                    "compare it with.",
                    format_duration(window->trigger_ns)));
  }
  return sentences;
}

}  // namespace weave::report
