// The timeline as stacked panels on one axis, small enough to draw. Times are seconds from its
// start.
#pragma once

#include "analysis/analyses.h"

namespace weave::output {

struct Bar {
  double start, end;
  uint32_t label;   // Into Chart::labels.
  uint32_t colour;  // 0xRRGGBB
  // Where there are too many to draw, each bin is a stack of its kinds' shares.
  float bottom = 0, top = 1;
};

struct Lane {
  std::string name;
  std::vector<Bar> bars;
  bool binned = false;
};

struct Line {
  std::string name;
  uint32_t colour;
  std::vector<double> peaks;  // By bin; NaN where there is no reading.
};

struct Panel {
  std::string title, unit = {};
  std::vector<Lane> lanes = {};
  std::vector<Line> lines = {};
  std::vector<std::pair<std::string, uint32_t>> legend = {};  // Of the lanes.
};

struct Chart {
  double seconds;
  size_t bins;
  Words labels = {};
  std::vector<Panel> panels = {};  // None is empty.
};

struct ChartSize {
  size_t bins;
  size_t bars;  // In all; a lane with more than its share is binned.
  bool with_calls;
};

Chart make_chart(analysis::Analyses& from, const analysis::Report& report, ChartSize size);

// The two halves of it.
void add_lane_panels(analysis::Analyses& from, const analysis::Report& report, ChartSize size,
                     Chart& chart);
void add_line_panels(const analysis::Analyses& from, const analysis::Report& report, Chart& chart);

// By Cause.
inline constexpr uint32_t kCauseColours[] = {0x8c564b, 0xc9b79c, 0xd62728, 0x9467bd,
                                             0xf2c500, 0x17becf, 0x5fae3f, 0xe377c2,
                                             0x7f8fa6, 0xff7f0e, 0xcccccc};

}  // namespace weave::output
