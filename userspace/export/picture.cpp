#include <cairo-svg.h>

#include <cmath>

#include "base/text.h"
#include "export/files.h"
#include "export/findings.h"
#include "export/panels.h"
#include "export/table.h"

namespace weave::output {
namespace {

constexpr double kWidth = 1200, kMargin = 24, kLeft = 110, kPlot = kWidth - kLeft - kMargin;
constexpr double kLane = 26, kPlotHeight = 70, kRow = 19, kGap = 14;
constexpr uint32_t kInk = 0x1b2430, kFaint = 0x66717f, kGrid = 0xe3e7ec;

// 1, 2 or 5 times a power of ten.
double round_up(double value) {
  const double power = std::pow(10, std::floor(std::log10(value)));
  for (const double step : {1, 2, 5}) {
    if (step * power >= value) return step * power;
  }
  return 10 * power;
}

class Painter {
 public:
  Painter(cairo_surface_t* surface, double scale, const Chart& chart)
      : cairo_(cairo_create(surface), cairo_destroy), chart_(chart) {
    cairo_scale(c(), scale, scale);
    colour(0xffffff);
    cairo_paint(c());
  }

  // Returns the height that it took.
  double paint(const std::string& title, const Words& sentences) {
    y_ = kMargin + 14;
    text(kMargin, y_, title, 18, kInk, true);
    y_ += 8;
    for (const std::string& sentence : sentences)
      text(kMargin, y_ += kRow, fit(sentence, 13, kWidth - 2 * kMargin), 13, kInk);
    y_ += kGap;
    for (const Panel& panel : chart_.panels) {
      heading(panel);
      const double height =
          panel.lines.empty() ? kLane * static_cast<double>(panel.lanes.size()) : kPlotHeight;
      for_each_tick([&](double x, double /*time*/) { box(x, y_, 1, height, kGrid); });
      for (const Lane& lane : panel.lanes) draw_lane(lane);
      if (!panel.lines.empty()) draw_lines(panel);
      y_ += kGap;
    }
    for_each_tick([&](double x, double time) {
      const std::string label =
          time == 0 ? "0" : format_duration(static_cast<uint64_t>(std::llround(time * 1e9)));
      text(std::min(x - width(label, 11) / 2, kWidth - 4 - width(label, 11)), y_ + 2, label, 11,
           kFaint);
    });
    return y_ + kMargin;
  }

 private:
  cairo_t* c() { return cairo_.get(); }
  double x_of(double time) const { return kLeft + time / chart_.seconds * kPlot; }

  void colour(uint32_t rgb, double alpha = 1) {
    cairo_set_source_rgba(c(), (rgb >> 16) / 255.0, (rgb >> 8 & 255) / 255.0, (rgb & 255) / 255.0,
                          alpha);
  }
  void box(double x, double y, double width, double height, uint32_t rgb) {
    colour(rgb);
    cairo_rectangle(c(), x, y, width, height);
    cairo_fill(c());
  }
  double width(const std::string& words, double size, bool bold = false) {
    cairo_select_font_face(c(), "sans-serif", CAIRO_FONT_SLANT_NORMAL,
                           bold ? CAIRO_FONT_WEIGHT_BOLD : CAIRO_FONT_WEIGHT_NORMAL);
    cairo_set_font_size(c(), size);
    cairo_text_extents_t extents{};
    cairo_text_extents(c(), words.c_str(), &extents);
    return extents.x_advance;
  }
  double text(double x, double y, const std::string& words, double size, uint32_t rgb,
              bool bold = false) {
    const double end = x + width(words, size, bold);
    colour(rgb);
    cairo_move_to(c(), x, y);
    cairo_show_text(c(), words.c_str());
    return end;
  }
  std::string fit(const std::string& words, double size, double room) {
    const double whole = width(words, size);
    return whole <= room
               ? words
               : elide(words, std::max<size_t>(
                                  4, static_cast<size_t>(0.95 * room / whole *
                                                         static_cast<double>(columns(words)))));
  }

  template <class Visit>
  void for_each_tick(Visit visit) {
    const double step = round_up(chart_.seconds / 10);
    for (int i = 0; i * step <= chart_.seconds; ++i) visit(x_of(i * step), i * step);
  }

  void heading(const Panel& panel) {
    double x = text(kLeft, y_ += 14, panel.title, 13, kInk, true);
    if (!panel.unit.empty()) x = text(x + 6, y_, panel.unit, 11, kFaint);
    auto legend = panel.legend;
    for (const Line& line : panel.lines) legend.emplace_back(line.name, line.colour);
    x += 18;
    for (const auto& [name, rgb] : legend) {
      if (x + 14 + width(name, 11) > kWidth - kMargin) {
        x = kLeft;
        y_ += 16;
      }
      box(x, y_ - 9, 10, 10, rgb);
      x = text(x + 14, y_, name, 11, kFaint) + 14;
    }
    y_ += 8;
  }

  void draw_lane(const Lane& lane) {
    const std::string name = fit(printable(lane.name), 11, kLeft - 12);
    text(kLeft - 8 - width(name, 11), y_ + 16, name, 11, kFaint);
    const double height = kLane - 3;
    // Without smoothing, neighbours meet with no seam; each bar is wide enough to be seen.
    cairo_set_antialias(c(), CAIRO_ANTIALIAS_NONE);
    for (const Bar& bar : lane.bars)
      box(x_of(bar.start), y_ + height * (1 - bar.top),
          std::max(x_of(bar.end) - x_of(bar.start), 0.5), height * (bar.top - bar.bottom),
          bar.colour);
    cairo_set_antialias(c(), CAIRO_ANTIALIAS_DEFAULT);
    for (const Bar& bar : lane.bars) {
      const double room = x_of(bar.end) - x_of(bar.start) - 6;
      if (lane.binned || room < 30) continue;
      std::string label = chart_.labels[bar.label];
      if (width(label, 10) > room) label = label.substr(0, label.rfind(": "));
      const bool is_light =
          3 * (bar.colour >> 16) + 6 * (bar.colour >> 8 & 255) + (bar.colour & 255) > 1400;
      if (width(label, 10) <= room || room > 70)
        text(x_of(bar.start) + 3, y_ + 15, fit(label, 10, room), 10, is_light ? kInk : 0xffffff);
    }
    y_ += kLane;
  }

  void draw_lines(const Panel& panel) {
    double high = 0, low = 0;
    for (const Line& line : panel.lines) {
      for (const double peak : line.peaks)
        std::tie(high, low) = std::pair(std::fmax(high, peak), std::fmin(low, peak));
    }
    high = high > 0 ? std::ceil(high / round_up(high / 10)) * round_up(high / 10) : 0;
    for (const auto& [value, y] : {std::pair(high, y_), {low, y_ + kPlotHeight}}) {
      box(kLeft, y, kPlot, 1, kGrid);
      text(kLeft - 8 - width(format_quantity(value), 11), y + 4, format_quantity(value), 11,
           kFaint);
    }
    const auto y_of = [&](double value) {
      return y_ + kPlotHeight * (high - value) / (high - low);
    };
    const double step = kPlot / static_cast<double>(chart_.bins);
    for (const Line& line : panel.lines) {
      for (size_t first = 0, end = 0; first < line.peaks.size(); first = end + 1) {
        cairo_new_path(c());
        for (end = first; end < line.peaks.size() && !std::isnan(line.peaks[end]); ++end) {
          for (const size_t edge : {end, end + 1})
            cairo_line_to(c(), kLeft + step * static_cast<double>(edge), y_of(line.peaks[end]));
        }
        if (end == first) continue;
        colour(line.colour);
        cairo_set_line_width(c(), 1.3);
        cairo_stroke_preserve(c());
        for (const size_t edge : {end, first})
          cairo_line_to(c(), kLeft + step * static_cast<double>(edge), y_of(0));
        colour(line.colour, 0.1);
        cairo_fill(c());
      }
    }
    y_ += kPlotHeight;
  }

  std::unique_ptr<cairo_t, void (*)(cairo_t*)> cairo_;
  const Chart& chart_;
  double y_ = 0;
};

using Surface = std::unique_ptr<cairo_surface_t, void (*)(cairo_surface_t*)>;

cairo_status_t append(void* to, const unsigned char* data, unsigned size) {
  static_cast<std::string*>(to)->append(data, data + size);
  return CAIRO_STATUS_SUCCESS;
}

void write_picture(analysis::Analyses& from, NewFile& to, bool as_png) {
  const analysis::Report report = from.report();
  const Chart chart =
      make_chart(from, report,
                 {static_cast<size_t>(kPlot), 1500 * (2 * from.trace.devices.size() + 8), false});
  if (chart.panels.empty())
    throw Error("{} has no GPU work, range or counter to draw", report.file);
  const std::string title =
      elide(printable(report.file + (report.host.empty() ? "" : " on " + report.host)), 90);
  const Words sentences = findings(report);
  const Surface trial(cairo_image_surface_create(CAIRO_FORMAT_RGB24, 1, 1), cairo_surface_destroy);
  const double height = std::ceil(Painter(trial.get(), 1, chart).paint(title, sentences));

  constexpr int kSharpness = 2;
  std::string bytes;
  const Surface surface(
      as_png ? cairo_image_surface_create(CAIRO_FORMAT_RGB24, kSharpness * static_cast<int>(kWidth),
                                          kSharpness * static_cast<int>(height))
             : cairo_svg_surface_create_for_stream(append, &bytes, kWidth, height),
      cairo_surface_destroy);
  Painter(surface.get(), as_png ? kSharpness : 1, chart).paint(title, sentences);
  if (as_png) cairo_surface_write_to_png_stream(surface.get(), append, &bytes);
  cairo_surface_finish(surface.get());
  if (const cairo_status_t status = cairo_surface_status(surface.get()))
    throw Error("cannot draw the picture: {}. Narrow it with --gpu.",
                cairo_status_to_string(status));
  to.write(bytes);
}

}  // namespace

void write_svg(analysis::Analyses& from, NewFile& to) { write_picture(from, to, false); }
void write_png(analysis::Analyses& from, NewFile& to) { write_picture(from, to, true); }

}  // namespace weave::output
