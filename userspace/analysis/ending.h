// How the inputs end: whether in a hang, what each thread was then doing, and which work had not
// finished. Documentation/reports.md has the rules, under "Hangs".
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analysis/cause.h"
#include "analysis/place.h"
#include "perfdata/side_format.h"

namespace weave::analysis {

class Analyses;

// What a thread was doing at the end. The ids are those on its host.
struct PresentThread {
  uint32_t pid = 0, tid = 0;
  std::string name = {}, host = {};
  std::optional<uint32_t> rank = {};  // It is set only if there are several inputs.
  bool is_blocked = false;
  Cause cause = Cause::kUnknown;
  uint64_t ns = 0;                // For how long it had been doing so.
  bool may_be_longer = false;     // It had been since before the recording shows.
  Place place = {};               // The user's own frame.
  std::string collective = {};    // The communication library's call that it is in, if any.
  std::string call = {};          // Likewise that of a GPU runtime.
  std::vector<Place> stack = {};  // The innermost frame comes first. It is empty if not recorded.
  size_t kernel_frames = 0;       // So many of those are the kernel's.
};

// A thread that another one waits for.
struct AwaitedThread {
  PresentThread thread;
  // The holder of the GIL is known. Otherwise this thread only ended the last wait at that line.
  bool is_guess = false;
};

struct UnfinishedRow {
  uint32_t pid = 0, gpu = 0;
  std::string host = {};
  std::optional<uint32_t> rank = {};
  std::string name = {};  // It is empty for a graph, and if the runtime did not tell.
  bool is_graph = false;
  bool may_have_finished = false;
  uint64_t launched_at = 0, ns = 0;
  Place launched_by = {};
};

// Where one process stands, in a job that hangs.
struct ProcessEnd {
  uint32_t pid = 0;
  std::string host = {};
  std::optional<uint32_t> rank = {};
  uint64_t time = 0;        // The instant that this describes.
  bool has_exited = false;  // It ended without having hung.

  uint64_t stalled_ns = 0;                  // For how long it has hung, or 0 if it has not.
  std::optional<uint32_t> idle_gpu = {};    // The GPU that has had no work for that long.
  std::optional<UnfinishedRow> stuck = {};  // Or the oldest work that has not finished.
  size_t candidates = 1;  // The stuck work is one of so many launches, from that one on.

  std::optional<PresentThread> thread = {};  // The thread from which the next work would come.
  std::vector<AwaitedThread> awaited = {};   // Each is awaited by the one before.
  std::string collective = {};  // The call or the kernel in which it waits for other ranks.
};

struct InputWindow {
  std::string file;
  perfdata::DumpWindow window;
};

struct Ending {
  std::vector<InputWindow> windows;  // One for each input that is a dump.

  // It is empty unless the job hangs. The process that best shows the hang comes first. If that
  // waits in a collective, the other ranks follow in order.
  std::vector<ProcessEnd> hang;
  uint32_t missing_ranks = 0;  // At least so many ranks are not among the inputs.
  uint32_t exit_status = 0;    // With which the hang was ended, or 0 if it went on.

  // For a hang, and for a dump that was asked for. The longest in its state comes first.
  std::vector<PresentThread> threads;
  std::vector<UnfinishedRow> unfinished;  // The oldest comes first.

  bool has_hang_in_collective() const { return !hang.empty() && !hang[0].collective.empty(); }
};

Ending explain_ending(Analyses& analyses);

}  // namespace weave::analysis
