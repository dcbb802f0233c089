#include "export/canvas.h"

#include <cairo-svg.h>

#include <algorithm>
#include <cmath>
#include <memory>

#include "base/error.h"
#include "base/text.h"

namespace weave::exporters {
namespace {

constexpr int kPngPixelsPerPoint = 2;

struct Rgb {
  explicit Rgb(Colour colour) : red(colour >> 16), green(colour >> 8 & 255), blue(colour & 255) {}

  uint32_t red, green, blue;
};

using Surface = std::unique_ptr<cairo_surface_t, void (*)(cairo_surface_t*)>;

// Cairo is a C library, through which an exception must not pass. So its output is collected in a
// string, and is written to the file afterwards.
cairo_status_t append_to_string(void* string, const unsigned char* data, unsigned size) {
  static_cast<std::string*>(string)->append(reinterpret_cast<const char*>(data), size);
  return CAIRO_STATUS_SUCCESS;
}

}  // namespace

// The weights are roughly how bright each primary looks.
Colour ink_on(Colour background) {
  const Rgb rgb(background);
  return 3 * rgb.red + 6 * rgb.green + rgb.blue > 1400 ? kInk : kWhite;
}

Canvas::Canvas(cairo_surface_t* surface, double scale) : cairo_(cairo_create(surface)) {
  cairo_scale(cairo_, scale, scale);
  set_colour(kWhite);
  cairo_paint(cairo_);
}

Canvas::~Canvas() { cairo_destroy(cairo_); }

void Canvas::set_colour(Colour colour, double opacity) {
  const Rgb rgb(colour);
  cairo_set_source_rgba(cairo_, rgb.red / 255.0, rgb.green / 255.0, rgb.blue / 255.0, opacity);
}

void Canvas::set_font(const Font& font) {
  cairo_select_font_face(cairo_, "sans-serif", CAIRO_FONT_SLANT_NORMAL,
                         font.bold ? CAIRO_FONT_WEIGHT_BOLD : CAIRO_FONT_WEIGHT_NORMAL);
  cairo_set_font_size(cairo_, font.size);
}

void Canvas::trace_path(std::span<const Point> points) {
  cairo_new_path(cairo_);
  for (const Point& point : points) cairo_line_to(cairo_, point.x, point.y);
}

void Canvas::fill(const Rectangle& area, Colour colour) {
  set_colour(colour);
  cairo_rectangle(cairo_, area.x, area.y, area.width, area.height);
  cairo_fill(cairo_);
}

void Canvas::fill(std::span<const Point> outline, Colour colour, double opacity) {
  trace_path(outline);
  set_colour(colour, opacity);
  cairo_fill(cairo_);
}

void Canvas::stroke(std::span<const Point> line, Colour colour) {
  trace_path(line);
  set_colour(colour);
  cairo_set_line_width(cairo_, 1.3);
  cairo_stroke(cairo_);
}

double Canvas::width_of(const std::string& text, const Font& font) {
  set_font(font);
  cairo_text_extents_t extents{};
  cairo_text_extents(cairo_, text.c_str(), &extents);
  return extents.x_advance;
}

// Characters differ in width, so it keeps a few less than would fit on average.
std::string Canvas::fit(const std::string& text, const Font& font, double room) {
  const double width = width_of(text, font);
  if (width <= room) return text;
  const double characters = 0.95 * room / width * static_cast<double>(columns(text));
  return elide(text, std::max<size_t>(4, static_cast<size_t>(characters)));
}

double Canvas::write(Point point, const std::string& text, const Font& font) {
  set_font(font);
  set_colour(font.colour);
  cairo_move_to(cairo_, point.x, point.y);
  cairo_show_text(cairo_, text.c_str());
  return point.x + width_of(text, font);
}

std::string render(PictureFormat format, double width,
                   const std::function<double(Canvas&)>& paint) {
  const auto paint_on = [&](const Surface& surface, double scale) {
    Canvas canvas(surface.get(), scale);
    return paint(canvas);
  };
  // A surface needs its height in advance, so the picture is first painted on one pixel to measure.
  const Surface pixel(cairo_image_surface_create(CAIRO_FORMAT_RGB24, 1, 1), cairo_surface_destroy);
  const double height = std::ceil(paint_on(pixel, 1));

  const bool is_png = format == PictureFormat::kPng;
  const int scale = is_png ? kPngPixelsPerPoint : 1;
  std::string bytes;
  const Surface surface(
      is_png ? cairo_image_surface_create(CAIRO_FORMAT_RGB24, scale * static_cast<int>(width),
                                          scale * static_cast<int>(height))
             : cairo_svg_surface_create_for_stream(append_to_string, &bytes, width, height),
      cairo_surface_destroy);
  paint_on(surface, scale);
  if (is_png) cairo_surface_write_to_png_stream(surface.get(), append_to_string, &bytes);
  cairo_surface_finish(surface.get());
  if (const cairo_status_t status = cairo_surface_status(surface.get()))
    throw Error("cannot draw the picture: {}. Narrow it with --gpu.",
                cairo_status_to_string(status));
  return bytes;
}

}  // namespace weave::exporters
