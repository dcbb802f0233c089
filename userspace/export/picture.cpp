// Draws the findings and the chart as one picture, in SVG or PNG.
#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/strings.h"
#include "base/text.h"
#include "export/canvas.h"
#include "export/chart_maker.h"
#include "export/files.h"
#include "report/findings.h"
#include "report/numbers.h"
#include "symbols/distinct_names.h"

namespace weave::exporters {
namespace {

constexpr double kWidth = 1200;
constexpr double kMargin = 24;
constexpr double kPlotLeft = 176;  // The names of lanes and the values of lines go left of this.
constexpr double kPlotWidth = kWidth - kPlotLeft - kMargin;
constexpr double kRowHeight = 22;
constexpr double kBarHeight = kRowHeight - 2;
constexpr double kLinePanelHeight = 70;
constexpr double kSentenceHeight = 19;
constexpr double kPanelGap = 14;
constexpr double kSwatchSize = 10;
constexpr double kSwatchAdvance = 14;
// A slice that is narrower than a column is drawn as its share of that column's height.
constexpr size_t kColumns = 500;
constexpr double kColumnWidth = kPlotWidth / kColumns;
constexpr double kSeamWidth = 1;  // It parts two bars of one colour that touch.
// A bar with less room than the first gets no label. With less than the second, it gets one only if
// that fits whole.
constexpr double kMinLabelRoom = 30;
constexpr double kMinElidedLabelRoom = 70;
constexpr size_t kMaxLabelWidth = 160;

constexpr Colour kFaintInk = 0x66717f, kGridColour = 0xe3e7ec;

constexpr Font kTitleFont = {.size = 18, .bold = true};
constexpr Font kSentenceFont = {.size = 13};
constexpr Font kHeadingFont = {.size = 13, .bold = true};
constexpr Font kLaneFont = {.size = 11};
constexpr Font kCaptionFont = {.size = 11, .colour = kFaintInk};
constexpr double kBarFontSize = 10;

// Rounds up to 1, 2 or 5 times a power of ten.
double round_up_nicely(double value) {
  const double power = std::pow(10, std::floor(std::log10(value)));
  for (const double factor : {1, 2, 5}) {
    if (factor * power >= value) return factor * power;
  }
  return 10 * power;
}

// Paints from the top of the picture downwards.
class Painter {
 public:
  Painter(Canvas& canvas, const Chart& chart)
      : canvas_(canvas), chart_(chart), columns_(chart.extent, kColumns) {}

  // Returns the height that the picture needs.
  double paint(const std::string& title, const std::vector<std::string>& sentences) {
    y_ = kMargin + 14;
    canvas_.write({kMargin, y_}, title, kTitleFont);
    y_ += 8;
    for (const std::string& sentence : sentences) draw_wrapped(sentence, kSentenceFont);
    y_ += kPanelGap;
    for (const Group& group : chart_.groups) {
      if (group.kind == GroupKind::kThread) draw_thread(group);
    }
    draw_gpus();
    for (const Panel& panel : chart_.panels) draw_panel(panel);
    draw_time_axis();
    if (has_shares_)
      draw_wrapped(
          "Slices too short to draw are binned: a colour's height is its share of the time.",
          kCaptionFont);
    for (const std::string& note : chart_.notes) draw_wrapped(note, kCaptionFont);
    return y_ + kMargin;
  }

 private:
  double x_of(uint64_t time) const {
    const uint64_t ns =
        std::clamp(time, chart_.extent.start, chart_.extent.end) - chart_.extent.start;
    return kPlotLeft + kPlotWidth * static_cast<double>(ns) / static_cast<double>(chart_.length());
  }

  void draw_left_of_plot(double baseline, const std::string& text, const Font& font) {
    const std::string fitted = canvas_.fit(text, font, kPlotLeft - 12);
    canvas_.write({kPlotLeft - 8 - canvas_.width_of(fitted, font), baseline}, fitted, font);
  }

  // Every line after the first is indented.
  void draw_wrapped(const std::string& sentence, const Font& font) {
    constexpr double kRoom = kWidth - 2 * kMargin;
    std::vector<std::string> lines;
    for (const std::string& word : split(sentence, " ")) {
      if (!lines.empty() && canvas_.width_of(lines.back() + " " + word, font) <= kRoom) {
        lines.back() += " " + word;
      } else {
        lines.push_back(lines.empty() ? word : "    " + word);
      }
    }
    for (const std::string& line : lines) {
      y_ += kSentenceHeight;
      canvas_.write({kMargin, y_}, canvas_.fit(line, font, kRoom), font);
    }
  }

  // Returns about ten round times, in ns from the start of the chart.
  std::vector<uint64_t> ticks() const {
    const auto step = static_cast<uint64_t>(
        std::round(round_up_nicely(std::max(static_cast<double>(chart_.length()) / 10, 1.0))));
    std::vector<uint64_t> times;
    for (uint64_t i = 0; i <= chart_.length() / step; ++i) times.push_back(i * step);
    return times;
  }

  void draw_grid(double height) {
    for (const uint64_t ns : ticks()) {
      canvas_.fill({.x = x_of(chart_.extent.start + ns), .y = y_, .width = 1, .height = height},
                   kGridColour);
    }
  }

  void draw_time_axis() {
    for (const uint64_t ns : ticks()) {
      const std::string label = ns == 0 ? "0" : report::format_duration(ns);
      // A label is centred on its tick, unless it would then run off the right edge.
      const double width = canvas_.width_of(label, kCaptionFont);
      const double x = std::min(x_of(chart_.extent.start + ns) - width / 2, kWidth - 4 - width);
      canvas_.write({x, y_ + 2}, label, kCaptionFont);
    }
    y_ += 6;
  }

  void draw_heading(const std::string& title, const std::string& remark,
                    const std::vector<Category>& legend) {
    y_ += 14;
    double x = canvas_.write({kPlotLeft, y_}, title, kHeadingFont);
    x = canvas_.write({x + 6, y_}, remark, kCaptionFont) + 14;
    for (const auto& [name, colour] : legend) {
      if (x + kSwatchAdvance + canvas_.width_of(name, kCaptionFont) > kWidth - kMargin) {
        x = kPlotLeft;
        y_ += 16;
      }
      canvas_.fill({.x = x, .y = y_ - 9, .width = kSwatchSize, .height = kSwatchSize}, colour);
      x = canvas_.write({x + kSwatchAdvance, y_}, name, kCaptionFont) + kSwatchAdvance;
    }
    y_ += 8;
  }

  void draw_thread(const Group& thread) {
    const Lane& ranges = thread.lanes[0];
    const std::string cut =
        ranges.left_out > 0
            ? fmt::format(" ({} left out)", report::counted(ranges.left_out, "deeper range"))
            : "";
    draw_heading("Ranges", "of " + thread.title + cut, {});
    for (const Row& row : ranges.rows) draw_row(row);
    y_ += kPanelGap;
  }

  void draw_gpus() {
    std::vector<Category> legend;
    for (const CategoryId id : legend_of(chart_)) legend.push_back(chart_.categories[id]);
    if (legend.empty()) return;
    draw_heading("GPU work, and why it was idle", "", legend);
    for (const Group& group : chart_.groups) {
      if (group.kind != GroupKind::kGpu) continue;
      draw_left_of_plot(y_ + 14, group.title, kLaneFont);
      for (const LaneKind kind : {LaneKind::kWork, LaneKind::kIdle}) {
        const auto lane = std::ranges::find(group.lanes, kind, &Lane::kind);
        if (kind == LaneKind::kIdle)
          draw_left_of_plot(y_ + 14, group.note.empty() ? "idle" : group.note, kCaptionFont);
        draw_row(lane != group.lanes.end() ? lane->rows[0] : Row());
      }
      y_ += 4;
    }
    y_ += kPanelGap;
  }

  void draw_row(const Row& row) {
    draw_grid(kRowHeight);
    const auto is_wide = [&](const Slice& slice) {
      return x_of(slice.end) - x_of(slice.start) >= 0.99 * kColumnWidth;
    };
    ShareGrid shares(columns_), under_bars(columns_);
    under_bars.add(chart_.extent, 0, 0);
    for (const Slice& slice : row.slices) {
      if (is_wide(slice)) {
        under_bars.add({slice.start, slice.end}, 0, 1);
      } else {
        shares.add({slice.start, slice.end}, slice.category, 1);
      }
    }
    for (const Bin& bin : row.bins) {
      const auto length = static_cast<double>(std::max<uint64_t>(bin.end - bin.start, 1));
      for (const auto& [category, ns] : bin.shares)
        shares.add({bin.start, bin.end}, category, static_cast<double>(ns) / length);
    }
    draw_shares(shares, under_bars.ns_by_category()[0]);
    const Slice* previous = nullptr;
    for (const Slice& slice : row.slices) {
      if (!is_wide(slice)) continue;
      draw_bar(slice, previous != nullptr && previous->category == slice.category &&
                          x_of(slice.start) - x_of(previous->end) < kSeamWidth);
      previous = &slice;
    }
    y_ += kRowHeight;
  }

  // The categories are stacked. Each is one shape from the bottom to its top, painted over by those
  // below it, which keeps an SVG small and leaves no seams. A bar will hide its part of a column,
  // so the shares are of the rest.
  void draw_shares(const ShareGrid& shares, const std::vector<double>& ns_under_bars) {
    const std::vector<std::vector<double>>& by_category = shares.ns_by_category();
    std::vector<double> tops(columns_.size());
    for (const std::vector<double>& ns : by_category) {
      for (size_t column = 0; column < ns.size(); ++column) tops[column] += ns[column];
    }
    const double bottom = y_ + kBarHeight;
    for (size_t category = by_category.size(); category-- > 0;) {
      if (by_category[category].empty()) continue;
      has_shares_ = true;
      std::vector<Point> outline = {{kPlotLeft, bottom}};
      for (size_t column = 0; column < columns_.size(); ++column) {
        const uint64_t start = columns_.start_of(column), end = columns_.start_of(column + 1);
        const double ns = by_category[category][column];
        const double free_ns = static_cast<double>(end - start) - ns_under_bars[column];
        const double share = ns > 0 ? tops[column] / std::max(free_ns, 1.0) : 0;
        const double y = bottom - kBarHeight * std::min(share, 1.0);
        if (y != outline.back().y)
          outline.insert(outline.end(), {{x_of(start), outline.back().y}, {x_of(start), y}});
        tops[column] -= ns;
      }
      outline.insert(outline.end(), {{kPlotLeft + kPlotWidth, outline.back().y},
                                     {kPlotLeft + kPlotWidth, bottom}});
      canvas_.fill(outline, chart_.categories[category].colour);
    }
  }

  void draw_bar(const Slice& slice, bool needs_seam) {
    const double x = x_of(slice.start), width = x_of(slice.end) - x;
    const Colour colour = chart_.categories[slice.category].colour;
    const double seam = needs_seam ? std::min(kSeamWidth, width / 10) : 0;
    canvas_.fill({.x = x + seam, .y = y_, .width = width - seam, .height = kBarHeight}, colour);
    const double room = width - 6;
    if (room < kMinLabelRoom) return;
    const Font font = {.size = kBarFontSize, .colour = ink_on(colour)};
    const std::string& label = chart_.labels[slice.label];
    if (canvas_.width_of(label, font) <= room || room > kMinElidedLabelRoom)
      canvas_.write({x + 3, y_ + 14}, canvas_.fit(label, font, room), font);
  }

  struct ValueRange {
    double low = 0, high = 0;
  };

  // The range always includes 0, and its top is a round number.
  static ValueRange range_of(const std::vector<Line>& lines) {
    ValueRange range;
    for (const Line& line : lines) {
      for (const double peak : line.peaks)
        range = {.low = std::fmin(range.low, peak), .high = std::fmax(range.high, peak)};
    }
    if (range.high <= 0) return {.low = range.low, .high = 0};
    const double step = round_up_nicely(range.high / 10);
    return {.low = range.low, .high = std::ceil(range.high / step) * step};
  }

  void draw_value_mark(double y, double value) {
    canvas_.fill({.x = kPlotLeft, .y = y, .width = kPlotWidth, .height = 1}, kGridColour);
    draw_left_of_plot(y + 4, report::format_quantity(value), kCaptionFont);
  }

  void draw_panel(const Panel& panel) {
    std::vector<Category> legend;
    legend.reserve(panel.lines.size());
    for (const Line& line : panel.lines) legend.push_back({line.name, line.colour});
    const std::string cut =
        panel.left_out > 0 ? fmt::format(" ({} smaller left out)", panel.left_out) : "";
    draw_heading(panel.title, panel.unit + cut, legend);
    draw_grid(kLinePanelHeight);
    const ValueRange range = range_of(panel.lines);
    draw_value_mark(y_, range.high);
    draw_value_mark(y_ + kLinePanelHeight, range.low);
    for (const Line& line : panel.lines) {
      // A line is broken wherever it has no reading.
      for (size_t first = 0; first < line.peaks.size();) {
        size_t end = first;
        while (end < line.peaks.size() && !std::isnan(line.peaks[end])) ++end;
        if (end > first) draw_steps(line, first, end, range);
        first = end + 1;
      }
    }
    y_ += kLinePanelHeight + kPanelGap;
  }

  // Draws the values [first, end) as steps, and tints the area between them and zero.
  void draw_steps(const Line& line, size_t first, size_t end, ValueRange range) {
    const double step_width = kPlotWidth / static_cast<double>(line.peaks.size());
    const auto point_at = [&](size_t edge, double value) {
      return Point{kPlotLeft + step_width * static_cast<double>(edge),
                   y_ + kLinePanelHeight * (range.high - value) / (range.high - range.low)};
    };
    std::vector<Point> points;
    for (size_t i = first; i < end; ++i)
      points.insert(points.end(), {point_at(i, line.peaks[i]), point_at(i + 1, line.peaks[i])});
    canvas_.stroke(points, line.colour);
    points.insert(points.end(), {point_at(end, 0), point_at(first, 0)});
    canvas_.fill(points, line.colour, 0.1);
  }

  Canvas& canvas_;
  const Chart& chart_;
  const Grid columns_;
  double y_ = 0;  // How far down the picture has been painted.
  bool has_shares_ = false;
};

// Only the labels of the slices that were kept need to be told apart, and they are few.
void shorten_labels(Chart& chart) {
  std::vector<std::string> used(chart.labels.size());
  for (const Group& group : chart.groups) {
    for (const Lane& lane : group.lanes) {
      for (const Row& row : lane.rows) {
        for (const Slice& slice : row.slices) used[slice.label] = chart.labels[slice.label];
      }
    }
  }
  chart.labels = symbols::shorten_distinctly(used, kMaxLabelWidth);
}

void write_picture(analysis::Analyses& analyses, NewFile& file, PictureFormat format) {
  const analysis::Report report = analyses.report();
  Detail detail(analyses.selection.extent(), kColumns);
  Chart chart = ChartMaker(analyses, report, ChartStyle::kPicture).make(detail);
  add_line_panels(analyses, report, static_cast<size_t>(kPlotWidth), chart);
  if (chart.groups.empty() && chart.panels.empty())
    throw Error("{} has no GPU work, range or counter to draw", report.file);
  shorten_labels(chart);

  const std::string host = report.host.empty() ? "" : ", recorded on " + printable(report.host);
  const std::string title = title_of(analyses.trace) + elide(host, kMaxLabelWidth / 4);
  const std::vector<std::string> sentences = report::findings(report);
  file.write(render(format, kWidth, [&](Canvas& canvas) {
    return Painter(canvas, chart).paint(title, sentences);
  }));
}

}  // namespace

void write_svg(analysis::Analyses& analyses, NewFile& file) {
  write_picture(analyses, file, PictureFormat::kSvg);
}

void write_png(analysis::Analyses& analyses, NewFile& file) {
  write_picture(analyses, file, PictureFormat::kPng);
}

}  // namespace weave::exporters
