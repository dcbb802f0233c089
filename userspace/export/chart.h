// The timeline, reduced to a size that can be drawn. The web page and the pictures both draw this.
//
// A chart is a stack of panels that share a time axis. A panel has either lanes of bars, for
// slices, or lines, for counters. Times are seconds from the start of the chart, and the axis is
// divided into bins of equal width.
#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <string>
#include <vector>

#include "analysis/analyses.h"
#include "export/shown_gpus.h"

namespace weave::exporters {

using Colour = uint32_t;   // 0xRRGGBB
using LabelId = uint32_t;  // An index into Chart::labels. Label 0 is empty.

struct Bar {
  double start, end;
  LabelId label;
  Colour colour;
  float bottom = 0, top = 1;  // These are fractions of the height of the lane.
};

struct Lane {
  std::string name;
  std::vector<Bar> bars;
  // Usually a bar is one slice. A lane that has too many slices is binned instead: each bin holds a
  // stack of bars, one for each category of slice, as tall as that category's share of the bin.
  bool binned = false;
};

struct Line {
  std::string name;
  Colour colour = 0;
  std::vector<double> peaks = {};  // The highest value in each bin, or NaN if it has no reading.
};

struct LegendEntry {
  std::string name;
  Colour colour;
};

struct Panel {
  std::string title, unit = {};
  std::vector<Lane> lanes = {};
  std::vector<Line> lines = {};
  std::vector<LegendEntry> legend = {};  // This explains the bars. Lines have their own names.
};

struct Chart {
  double seconds;
  size_t bins;
  std::vector<std::string> labels = {};
  std::vector<Panel> panels = {};  // A panel with nothing to show is left out.
};

struct ChartOptions {
  size_t bins;
  size_t bars_per_lane;  // A lane that has more slices than this is binned.
  bool with_calls;       // Whether there is a panel of API calls.
};

// Returns the most lanes that a chart of these GPUs can have.
size_t max_lanes(const ShownGpus& shown);

Chart make_chart(analysis::Analyses& analyses, const analysis::Report& report,
                 const ShownGpus& shown, const ChartOptions& options);

// make_chart() calls this after it has made the lanes. It is in chart_lines.cpp.
void add_line_panels(const analysis::Analyses& analyses, const analysis::Report& report,
                     Chart& chart);

// The colour of each idle cause, in the order of analysis::Cause.
inline constexpr Colour kCauseColours[] = {0x1f77b4, 0x8c564b, 0xc9b79c, 0xd62728, 0x9467bd,
                                           0xf2c500, 0x17becf, 0x5fae3f, 0x8b1a6b, 0xe377c2,
                                           0x7f8fa6, 0x1b6b4a, 0xff7f0e, 0xcccccc};
static_assert(std::size(kCauseColours) == std::size(analysis::kCauses),
              "every idle cause needs a colour");

}  // namespace weave::exporters
