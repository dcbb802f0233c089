// The timeline, reduced to a size that can be drawn. The web page and the pictures both draw this.
//
// A chart has groups, such as a GPU or a thread. A group has lanes, such as a queue, and a lane has
// as many rows as its slices need so as not to overlap. Below the groups are panels of lines, for
// counters. Times are those of the trace.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "export/palette.h"
#include "timeline/trace.h"

namespace weave::exporters {

using timeline::Interval;
using LabelId = uint32_t;  // An index into Chart::labels. Label 0 is empty.

struct Slice {
  uint64_t start = 0, end = 0;
  LabelId label = 0;
  CategoryId category = 0;
  timeline::StackId stack = timeline::kNoStack;
  LabelId detail = 0;  // The call that launched it or that it was spent in, or a sentence about it.
  // The owner of some other lanes: the launching thread, or where a piece of the critical path is.
  LabelId link = 0;
  std::optional<uint64_t> launch_time = {};
  uint64_t bytes = 0;
};

struct Share {
  CategoryId category;
  uint64_t ns;
};

// A run of short slices that are not kept one by one. It lasts from the first's start to the last's
// end, and has their exact time in each category.
struct Bin {
  uint64_t start = 0, end = 0;
  uint64_t count = 0;  // It is 0 in a lane that shows a mean.
  std::vector<Share> shares = {};
};

// Both lists are in order, and nothing in a row overlaps.
struct Row {
  std::vector<Slice> slices;
  std::vector<Bin> bins;
};

enum class LaneKind : uint8_t {
  kSteps,
  kPath,
  kWork,
  kIdle,
  kRanges,
  kMarks,
  kOperators,
  kFrames,
  kCalls,
  kStates,
};

struct Lane {
  std::string name;
  LaneKind kind;
  LabelId owner = 0;  // It names the thread or the queue.
  std::vector<Row> rows = {};
  uint64_t left_out = 0;  // The slices that lie too deep for the rows that a lane may have.
};

enum class GroupKind : uint8_t { kJob, kThread, kGpu };

struct Group {
  std::string title;
  GroupKind kind;
  std::string note = {};
  bool is_open = true;                  // Whether the page shows its lanes from the start.
  std::optional<uint32_t> device = {};  // An index into Trace::devices.
  std::vector<Lane> lanes = {};
};

struct Line {
  std::string name;
  Colour colour = 0;
  // The highest value in each equal part of the chart's time, or NaN if that has no reading.
  std::vector<double> peaks = {};
};

struct Panel {
  std::string title, unit;
  std::vector<Line> lines = {};
  size_t left_out = 0;  // The smaller series that got no line.
};

struct Chart {
  Interval extent;
  std::vector<std::string> labels = {};
  std::vector<Category> categories = {};
  std::vector<Group> groups = {};  // A lane, group or panel with nothing to show is left out.
  std::vector<Panel> panels = {};
  std::vector<std::string> notes = {};  // Sentences on the GPUs, threads and counters that are cut.

  // It is never 0, because other times are divided by it.
  uint64_t length() const { return extent.end > extent.start ? extent.end - extent.start : 1; }
};

// The categories of GPU work and the causes that the chart's lanes use, in order.
std::vector<CategoryId> legend_of(const Chart& chart);

}  // namespace weave::exporters
