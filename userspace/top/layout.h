// Lays out an interval's figures as lines of text, for a screen of any size or for a log.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "top/figures.h"

namespace weave::top {

// All that there is to show. Its texts may hold any bytes.
struct View {
  std::string title = {};
  std::optional<Figures> figures = {};  // It is empty until the first interval has been read.
  std::string why_no_gpu = {};          // It is shown while the figures have no GPU.
};

struct Size {
  size_t columns = 0, rows = 0;

  bool operator==(const Size&) const = default;
};

struct Line {
  std::string text = {};  // It is printable, and no wider than was asked for.
  bool is_heading = false;

  bool operator==(const Line&) const = default;
};

// Returns one line for each row. The last lines of `output` get the room that the figures leave.
std::vector<Line> lay_out_screen(const View& view, const std::vector<std::string>& output,
                                 Size size);

// Returns the figures as plain text, with an empty line at the end. The view must have figures.
std::string to_text(const View& view, size_t width);

}  // namespace weave::top
