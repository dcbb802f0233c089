// The parts of the text report on a dump's window, and on the threads and the work left at the end.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "analysis/sort_rows.h"
#include "base/strings.h"
#include "base/text.h"
#include "report/ending_findings.h"
#include "report/numbers.h"
#include "report/places.h"
#include "report/text_page.h"
#include "symbols/libraries.h"

namespace weave::report {
namespace {

using analysis::Place;
using analysis::PresentThread;
using analysis::UnfinishedRow;
using perfdata::DumpCause;

constexpr size_t kMostWindows = 3, kMostNamedThreads = 3, kMostFrames = 12;

std::string reason_of(const perfdata::DumpWindow& window) {
  const std::string time = format_duration(window.trigger_ns);
  switch (window.cause) {
    case DumpCause::kEnd:
      return "when the recording ended";
    case DumpCause::kRequest:
      return "on request";
    case DumpCause::kIdleGpu:
      return "because a GPU had had no work for " + time;
    case DumpCause::kUnfinishedWork:
      return "because work had not finished after " + time;
    case DumpCause::kSlowStep:
      return "because a step took " + time;
    case DumpCause::kInterval:
      return "for a live view";
  }
  return "for a reason that this version does not know";
}

// The threads that are in the same state, with the same stack.
struct Group {
  std::vector<const PresentThread*> threads;  // The longest in that state comes first.

  const PresentThread& first() const { return *threads.front(); }
};

// The groups that are in the user's own code come first, since a pool's idle threads say little.
std::vector<Group> group_threads(const std::vector<PresentThread>& threads) {
  std::vector<Group> groups;
  std::map<std::pair<std::string, std::vector<Place>>, size_t> indexes;
  for (const PresentThread& thread : threads) {
    const auto [entry, is_new] =
        indexes.try_emplace({state_text(thread), thread.stack}, groups.size());
    if (is_new) groups.emplace_back();
    groups[entry->second].threads.push_back(&thread);
  }
  const auto order = [](const Group& group) {
    return std::tuple(group.first().place.line == 0, group.first().tid != group.first().pid,
                      group.threads.size(), ~group.first().ns);
  };
  analysis::sort_rows(groups, [&](const Group& a, const Group& b) { return order(a) < order(b); });
  return groups;
}

std::string heading_of(const Group& group) {
  std::vector<std::string> names;
  for (const PresentThread* thread : group.threads) {
    if (names.size() == kMostNamedThreads) break;
    names.push_back(fmt::format("{}{}{}", thread->tid,
                                thread->name.empty() ? "" : " (" + printable(thread->name) + ")",
                                thread->rank ? fmt::format(" of rank {}", *thread->rank) : ""));
  }
  std::string text = join(names, ", ");
  if (const size_t more = group.threads.size() - names.size(); more > 0)
    text += fmt::format(" and {} more", format_count(more));
  text += ": " + state_text(group.first());
  if (group.first().cause == analysis::Cause::kUnknown && !group.first().is_blocked) return text;
  const std::string shortest = format_duration(group.threads.back()->ns);
  const bool is_bound = shortest != format_duration(group.first().ns) ||
                        std::ranges::any_of(group.threads, &PresentThread::may_be_longer);
  return fmt::format("{} for {}{}", text, is_bound ? "at least " : "", shortest);
}

// The kernel's frames are summed up by the state, and the interpreter's by Python's own. Ours
// are no part of the program.
std::vector<const Place*> frames_to_show(const PresentThread& thread, bool shows_all) {
  const bool has_python =
      std::ranges::any_of(thread.stack, [](const Place& place) { return place.first_line != 0; });
  const bool only_kernel = thread.kernel_frames == thread.stack.size();
  std::vector<const Place*> frames;
  for (size_t i = shows_all || only_kernel ? 0 : thread.kernel_frames; i < thread.stack.size();
       ++i) {
    const Place& place = thread.stack[i];
    const bool is_interpreter = has_python && symbols::is_python_binary(place.binary);
    if (shows_all || !(is_interpreter || symbols::is_our_binary(place.binary)))
      frames.push_back(&place);
  }
  return frames;
}

// A long stack loses frames from its middle or its end, but never the user's own.
void add_stack(TextPage& page, const PresentThread& thread) {
  if (thread.stack.empty()) page.text += "      [its stack was not recorded]\n";
  size_t shown = 0, skipped = 0;
  const auto note_skipped = [&] {
    if (skipped > 0) page.text += fmt::format("      [{}]\n", counted(skipped, "more frame"));
    skipped = 0;
  };
  for (const Place* place : frames_to_show(thread, page.shows_all())) {
    if (!page.shows_all() && ++shown > kMostFrames && *place != thread.place) {
      ++skipped;
      continue;
    }
    note_skipped();
    page.text += "      " + place_text(*place, page.width() / 2) + "\n";
  }
  note_skipped();
}

void add_threads(TextPage& page, const std::vector<PresentThread>& threads) {
  if (threads.empty()) return;
  const std::vector<Group> groups = group_threads(threads);
  page.text += "\nThreads at the end (innermost frame first)\n";
  const size_t shown = page.shown_of(groups.size());
  for (size_t i = 0; i < shown; ++i) {
    page.paragraph(heading_of(groups[i]));
    add_stack(page, groups[i].first());
  }
  page.note_hidden_rows(groups.size() - shown);
}

void add_unfinished(TextPage& page, const std::vector<UnfinishedRow>& work) {
  const bool has_ranks = !work.empty() && work[0].rank;
  const bool has_doubts = std::ranges::any_of(work, &UnfinishedRow::may_have_finished);
  page.ranking(has_doubts
                   ? "Unfinished work (?: CUDA may be holding its record back behind other work)"
                   : "Unfinished work",
               {{"for"},
                {"", TextTable::kText},
                {has_ranks ? "rank" : "pid"},
                {"GPU"},
                {"launched by", TextTable::kText},
                {"name", TextTable::kName}},
               work, [&](const UnfinishedRow& row) -> Row {
                 return {format_duration(row.ns),
                         row.may_have_finished ? "?" : "",
                         std::to_string(row.rank.value_or(row.pid)),
                         std::to_string(row.gpu),
                         place_text(row.launched_by, page.width() / 4),
                         row.is_graph       ? "[a graph]"
                         : row.name.empty() ? "[unknown]"
                                            : row.name};
               });
}

}  // namespace

void add_windows(TextPage& page, const std::vector<analysis::InputWindow>& windows) {
  const size_t shown = page.shows_all() ? windows.size() : std::min(windows.size(), kMostWindows);
  for (size_t i = 0; i < shown; ++i) {
    const perfdata::DumpWindow& window = windows[i].window;
    std::string text = fmt::format("{} has the last {}, and was written {}.",
                                   windows.size() == 1 ? "This dump" : printable(windows[i].file),
                                   format_duration(window.end - window.start), reason_of(window));
    if (window.limit_kib != 0) {
      text += fmt::format(
          " The window was shortened from {} to stay within {} KiB of memory; --max-size raises "
          "that limit.",
          format_duration(window.wanted_ns), format_count(window.limit_kib));
    }
    page.paragraph(text, "");
  }
  page.note_hidden_rows(windows.size() - shown);
}

void add_ending(TextPage& page, const analysis::Ending& ending) {
  // A job that is merely cut off has unfinished work too, and that is nothing to lead with.
  if (ending.threads.empty() && ending.hang.empty()) return;
  add_unfinished(page, ending.unfinished);
  add_threads(page, ending.threads);
}

}  // namespace weave::report
