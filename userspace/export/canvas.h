// Draws shapes and text with Cairo, and turns them into SVG or PNG. Lengths are in the SVG's
// points.
#pragma once

#include <cairo.h>

#include <functional>
#include <span>
#include <string>

#include "export/palette.h"

namespace weave::exporters {

inline constexpr Colour kWhite = 0xffffff, kInk = 0x1b2430;

struct Font {
  double size;
  Colour colour = kInk;
  bool bold = false;
};

struct Point {
  double x, y;
};

struct Rectangle {
  double x, y, width, height;
};

// Returns dark ink for a light background, and white for a dark one.
Colour ink_on(Colour background);

class Canvas {
 public:
  Canvas(cairo_surface_t* surface, double scale);
  ~Canvas();
  Canvas(const Canvas&) = delete;
  Canvas& operator=(const Canvas&) = delete;

  void fill(const Rectangle& area, Colour colour);
  void fill(std::span<const Point> outline, Colour colour, double opacity = 1);
  void stroke(std::span<const Point> line, Colour colour);

  double width_of(const std::string& text, const Font& font);
  // Cuts the middle out of text that is wider than `room`.
  std::string fit(const std::string& text, const Font& font, double room);
  // The point is the left end of the baseline. Returns the x at which the text ends.
  double write(Point point, const std::string& text, const Font& font);

 private:
  void set_colour(Colour colour, double opacity = 1);
  void set_font(const Font& font);
  void trace_path(std::span<const Point> points);

  cairo_t* cairo_;
};

enum class PictureFormat : uint8_t { kSvg, kPng };

// `paint` returns the height that it needs, and is called twice. Returns the bytes of the file, or
// throws Error.
std::string render(PictureFormat format, double width, const std::function<double(Canvas&)>& paint);

}  // namespace weave::exporters
