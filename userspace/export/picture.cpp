// Draws the findings and the chart as one picture, in SVG or PNG, with Cairo.
#include <cairo-svg.h>

#include <algorithm>
#include <cmath>
#include <memory>

#include "base/error.h"
#include "base/strings.h"
#include "base/text.h"
#include "export/chart.h"
#include "export/files.h"
#include "report/findings.h"
#include "report/numbers.h"

namespace weave::exporters {
namespace {

// Lengths are in the points of the SVG.
constexpr double kWidth = 1200;
constexpr double kMargin = 24;
constexpr double kPlotLeft = 110;  // The names of lanes and the values of lines go left of this.
constexpr double kPlotWidth = kWidth - kPlotLeft - kMargin;
constexpr double kLaneHeight = 26;
constexpr double kBarHeight = kLaneHeight - 3;
constexpr double kLinePanelHeight = 70;
constexpr double kSentenceHeight = 19;
constexpr double kPanelGap = 14;
constexpr double kSwatchSize = 10;
constexpr double kSwatchAdvance = 14;
// A bar with less room than the first gets no label. With less than the second, it gets one only if
// that fits whole.
constexpr double kMinLabelRoom = 30;
constexpr double kMinElidedLabelRoom = 70;

constexpr int kPngPixelsPerPoint = 2;
constexpr size_t kBarsPerLane = 1500;
constexpr size_t kMaxTitleLength = 90;

constexpr Colour kWhite = 0xffffff, kInk = 0x1b2430, kFaintInk = 0x66717f, kGridColour = 0xe3e7ec;

struct Font {
  double size;
  Colour colour = kInk;
  bool bold = false;
};

constexpr Font kTitleFont = {.size = 18, .bold = true};
constexpr Font kSentenceFont = {.size = 13};
constexpr Font kHeadingFont = {.size = 13, .bold = true};
constexpr Font kCaptionFont = {.size = 11, .colour = kFaintInk};
constexpr double kBarFontSize = 10;

struct Rectangle {
  double x, y, width, height;
};

struct Rgb {
  explicit Rgb(Colour colour) : red(colour >> 16), green(colour >> 8 & 255), blue(colour & 255) {}

  uint32_t red, green, blue;
};

// Returns dark ink for a light background, and white for a dark one. The weights are roughly how
// bright each primary looks.
Colour ink_on(Colour background) {
  const Rgb rgb(background);
  return 3 * rgb.red + 6 * rgb.green + rgb.blue > 1400 ? kInk : kWhite;
}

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
  Painter(cairo_surface_t* surface, double scale, const Chart& chart)
      : cairo_(cairo_create(surface)), chart_(chart) {
    cairo_scale(cairo_, scale, scale);
    set_colour(kWhite);
    cairo_paint(cairo_);
  }
  ~Painter() { cairo_destroy(cairo_); }
  Painter(const Painter&) = delete;
  Painter& operator=(const Painter&) = delete;

  // Returns the height that the picture needs.
  double paint(const std::string& title, const std::vector<std::string>& sentences) {
    y_ = kMargin + 14;
    draw_text(kMargin, y_, title, kTitleFont);
    y_ += 8;
    for (const std::string& sentence : sentences) draw_wrapped(sentence);
    y_ += kPanelGap;
    for (const Panel& panel : chart_.panels) draw_panel(panel);
    draw_time_axis();
    return y_ + kMargin;
  }

 private:
  double x_of(double time) const { return kPlotLeft + time / chart_.seconds * kPlotWidth; }

  void set_colour(Colour colour, double alpha = 1) {
    const Rgb rgb(colour);
    cairo_set_source_rgba(cairo_, rgb.red / 255.0, rgb.green / 255.0, rgb.blue / 255.0, alpha);
  }

  void set_font(const Font& font) {
    cairo_select_font_face(cairo_, "sans-serif", CAIRO_FONT_SLANT_NORMAL,
                           font.bold ? CAIRO_FONT_WEIGHT_BOLD : CAIRO_FONT_WEIGHT_NORMAL);
    cairo_set_font_size(cairo_, font.size);
  }

  void fill(const Rectangle& area, Colour colour) {
    set_colour(colour);
    cairo_rectangle(cairo_, area.x, area.y, area.width, area.height);
    cairo_fill(cairo_);
  }

  double width_of(const std::string& text, const Font& font) {
    set_font(font);
    cairo_text_extents_t extents{};
    cairo_text_extents(cairo_, text.c_str(), &extents);
    return extents.x_advance;
  }

  // Returns the x at which the text ends.
  double draw_text(double x, double baseline, const std::string& text, const Font& font) {
    set_font(font);
    set_colour(font.colour);
    cairo_move_to(cairo_, x, baseline);
    cairo_show_text(cairo_, text.c_str());
    return x + width_of(text, font);
  }

  void draw_left_of_plot(double baseline, const std::string& text) {
    draw_text(kPlotLeft - 8 - width_of(text, kCaptionFont), baseline, text, kCaptionFont);
  }

  // Cuts the middle out of text that is wider than `room`. Characters differ in width, so it keeps
  // a few less than would fit on average.
  std::string fit(const std::string& text, const Font& font, double room) {
    const double width = width_of(text, font);
    if (width <= room) return text;
    const double characters = 0.95 * room / width * static_cast<double>(columns(text));
    return elide(text, std::max<size_t>(4, static_cast<size_t>(characters)));
  }

  // Every line after the first is indented.
  void draw_wrapped(const std::string& sentence) {
    constexpr double kRoom = kWidth - 2 * kMargin;
    std::vector<std::string> lines;
    for (const std::string& word : split(sentence, " ")) {
      if (!lines.empty() && width_of(lines.back() + " " + word, kSentenceFont) <= kRoom) {
        lines.back() += " " + word;
      } else {
        lines.push_back(lines.empty() ? word : "    " + word);
      }
    }
    for (const std::string& line : lines) {
      y_ += kSentenceHeight;
      draw_text(kMargin, y_, fit(line, kSentenceFont, kRoom), kSentenceFont);
    }
  }

  // Returns about ten round times.
  std::vector<double> tick_times() const {
    const double step = round_up_nicely(chart_.seconds / 10);
    std::vector<double> times;
    for (int i = 0; i * step <= chart_.seconds; ++i) times.push_back(i * step);
    return times;
  }

  void draw_time_axis() {
    for (const double time : tick_times()) {
      const std::string label =
          time == 0 ? "0"
                    : report::format_duration(static_cast<uint64_t>(std::llround(time * 1e9)));
      // A label is centred on its tick, unless it would then run off the right edge.
      const double width = width_of(label, kCaptionFont);
      draw_text(std::min(x_of(time) - width / 2, kWidth - 4 - width), y_ + 2, label, kCaptionFont);
    }
  }

  void draw_panel(const Panel& panel) {
    draw_heading(panel);
    const double height = panel.lines.empty()
                              ? kLaneHeight * static_cast<double>(panel.lanes.size())
                              : kLinePanelHeight;
    for (const double time : tick_times())
      fill({.x = x_of(time), .y = y_, .width = 1, .height = height}, kGridColour);
    for (const Lane& lane : panel.lanes) draw_lane(lane);
    if (!panel.lines.empty()) draw_lines(panel.lines);
    y_ += kPanelGap;
  }

  void draw_heading(const Panel& panel) {
    y_ += 14;
    double x = draw_text(kPlotLeft, y_, panel.title, kHeadingFont);
    if (!panel.unit.empty()) x = draw_text(x + 6, y_, panel.unit, kCaptionFont);
    x += 18;
    for (const LegendEntry& entry : panel.legend)
      x = draw_legend_entry(x, entry.name, entry.colour);
    for (const Line& line : panel.lines) x = draw_legend_entry(x, line.name, line.colour);
    y_ += 8;
  }

  // Starts a new row if the entry does not fit. Returns the x at which the next entry goes.
  double draw_legend_entry(double x, const std::string& name, Colour colour) {
    if (x + kSwatchAdvance + width_of(name, kCaptionFont) > kWidth - kMargin) {
      x = kPlotLeft;
      y_ += 16;
    }
    fill({.x = x, .y = y_ - 9, .width = kSwatchSize, .height = kSwatchSize}, colour);
    return draw_text(x + kSwatchAdvance, y_, name, kCaptionFont) + kSwatchAdvance;
  }

  void draw_lane(const Lane& lane) {
    draw_left_of_plot(y_ + 16, fit(printable(lane.name), kCaptionFont, kPlotLeft - 12));
    // Antialiasing would leave a seam between bars that touch. Without it, a very thin bar could
    // vanish, so each is at least half a point wide.
    cairo_set_antialias(cairo_, CAIRO_ANTIALIAS_NONE);
    for (const Bar& bar : lane.bars) {
      fill({.x = x_of(bar.start),
            .y = y_ + kBarHeight * (1 - bar.top),
            .width = std::max(x_of(bar.end) - x_of(bar.start), 0.5),
            .height = kBarHeight * (bar.top - bar.bottom)},
           bar.colour);
    }
    cairo_set_antialias(cairo_, CAIRO_ANTIALIAS_DEFAULT);
    if (!lane.binned) {
      for (const Bar& bar : lane.bars) draw_bar_label(bar);
    }
    y_ += kLaneHeight;
  }

  void draw_bar_label(const Bar& bar) {
    const double room = x_of(bar.end) - x_of(bar.start) - 6;
    if (room < kMinLabelRoom) return;
    const Font font = {.size = kBarFontSize, .colour = ink_on(bar.colour)};
    std::string label = chart_.labels[bar.label];
    // An idle bar's label is "function: cause". The colour shows the cause, so that goes first.
    if (width_of(label, font) > room) label = label.substr(0, label.rfind(": "));
    if (width_of(label, font) <= room || room > kMinElidedLabelRoom)
      draw_text(x_of(bar.start) + 3, y_ + 15, fit(label, font, room), font);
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
    fill({.x = kPlotLeft, .y = y, .width = kPlotWidth, .height = 1}, kGridColour);
    draw_left_of_plot(y + 4, report::format_quantity(value));
  }

  void draw_lines(const std::vector<Line>& lines) {
    const ValueRange range = range_of(lines);
    draw_value_mark(y_, range.high);
    draw_value_mark(y_ + kLinePanelHeight, range.low);
    for (const Line& line : lines) {
      // A line is broken at each bin that has no reading.
      for (size_t first = 0; first < line.peaks.size();) {
        size_t end = first;
        while (end < line.peaks.size() && !std::isnan(line.peaks[end])) ++end;
        if (end > first) draw_steps(line, first, end, range);
        first = end + 1;
      }
    }
    y_ += kLinePanelHeight;
  }

  // Draws the bins [first, end) as steps, and tints the area between them and zero.
  void draw_steps(const Line& line, size_t first, size_t end, ValueRange range) {
    const double bin_width = kPlotWidth / static_cast<double>(chart_.bins);
    const auto line_to = [&](size_t bin_edge, double value) {
      cairo_line_to(cairo_, kPlotLeft + bin_width * static_cast<double>(bin_edge),
                    y_ + kLinePanelHeight * (range.high - value) / (range.high - range.low));
    };
    cairo_new_path(cairo_);
    for (size_t bin = first; bin < end; ++bin) {
      line_to(bin, line.peaks[bin]);
      line_to(bin + 1, line.peaks[bin]);
    }
    set_colour(line.colour);
    cairo_set_line_width(cairo_, 1.3);
    cairo_stroke_preserve(cairo_);
    line_to(end, 0);
    line_to(first, 0);
    set_colour(line.colour, 0.1);
    cairo_fill(cairo_);
  }

  cairo_t* cairo_;
  const Chart& chart_;
  double y_ = 0;  // How far down the picture has been painted.
};

using Surface = std::unique_ptr<cairo_surface_t, void (*)(cairo_surface_t*)>;

// Cairo is a C library, through which an exception must not pass. So its output is collected in a
// string, and is written to the file afterwards.
cairo_status_t append_to_string(void* string, const unsigned char* data, unsigned size) {
  static_cast<std::string*>(string)->append(reinterpret_cast<const char*>(data), size);
  return CAIRO_STATUS_SUCCESS;
}

enum class PictureFormat { kSvg, kPng };

void write_picture(analysis::Analyses& analyses, NewFile& file, PictureFormat format) {
  const analysis::Report report = analyses.report();
  const Chart chart = make_chart(analyses, report, choose_gpus(analyses.trace, report),
                                 {.bins = static_cast<size_t>(kPlotWidth),
                                  .bars_per_lane = kBarsPerLane,
                                  .with_calls = false});
  if (chart.panels.empty())
    throw Error("{} has no GPU work, range or counter to draw", report.file);
  const std::string title = elide(
      printable(report.file + (report.host.empty() ? "" : " on " + report.host)), kMaxTitleLength);
  const std::vector<std::string> sentences = report::findings(report);

  // A surface needs its height in advance, so the picture is first painted on one pixel to measure.
  const Surface pixel(cairo_image_surface_create(CAIRO_FORMAT_RGB24, 1, 1), cairo_surface_destroy);
  const double height = std::ceil(Painter(pixel.get(), 1, chart).paint(title, sentences));

  const bool is_png = format == PictureFormat::kPng;
  const int scale = is_png ? kPngPixelsPerPoint : 1;
  std::string bytes;
  const Surface surface(
      is_png ? cairo_image_surface_create(CAIRO_FORMAT_RGB24, scale * static_cast<int>(kWidth),
                                          scale * static_cast<int>(height))
             : cairo_svg_surface_create_for_stream(append_to_string, &bytes, kWidth, height),
      cairo_surface_destroy);
  Painter(surface.get(), scale, chart).paint(title, sentences);
  if (is_png) cairo_surface_write_to_png_stream(surface.get(), append_to_string, &bytes);
  cairo_surface_finish(surface.get());
  if (const cairo_status_t status = cairo_surface_status(surface.get()))
    throw Error("cannot draw the picture: {}. Narrow it with --gpu.",
                cairo_status_to_string(status));
  file.write(bytes);
}

}  // namespace

void write_svg(analysis::Analyses& analyses, NewFile& file) {
  write_picture(analyses, file, PictureFormat::kSvg);
}

void write_png(analysis::Analyses& analyses, NewFile& file) {
  write_picture(analyses, file, PictureFormat::kPng);
}

}  // namespace weave::exporters
