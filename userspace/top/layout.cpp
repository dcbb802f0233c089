#include "top/layout.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <string_view>

#include "analysis/sort_rows.h"
#include "base/strings.h"
#include "base/text.h"
#include "report/idle_phrases.h"
#include "report/numbers.h"
#include "symbols/demangle.h"

namespace weave::top {
namespace {

using report::counted;
using report::percent;

// A GPU never gets more rows than this for its causes, nor for its kernels.
constexpr size_t kMaxRowsOfAKind = 5;
// A cause that has under 1/N of the interval is not listed.
constexpr uint64_t kCauseLimit = 200;
// The job's output gets at least 1/N of the screen's rows.
constexpr size_t kOutputShare = 8;
constexpr size_t kMinNameWidth = 12;
constexpr const char* kNotMeasured = "not measured";

// Cuts the end off, since each line starts with what matters most.
std::string clip(std::string_view text, size_t width) {
  std::string line = printable(text);
  if (columns(line) <= width) return line;
  const std::string_view dots = width > kMinNameWidth ? "..." : "";
  return std::string(first_columns(line, width - dots.size())) + std::string(dots);
}

// Appends the name of a kernel, shortened to the room that is left on the line.
std::string with_name(const std::string& start, const std::string& name, size_t width) {
  const size_t room = width - std::min(width, columns(start));
  return start + symbols::shorten(name, std::max(room, kMinNameWidth));
}

void add_wrapped(std::string_view text, size_t width, std::vector<Line>& lines) {
  lines.emplace_back();
  for (std::string_view word = take_word(text); !word.empty(); word = take_word(text)) {
    if (!lines.back().text.empty() && columns(lines.back().text) + columns(word) >= width)
      lines.emplace_back();
    std::string& line = lines.back().text;
    line += fmt::format("{}{}", line.empty() ? "" : " ", word);
  }
}

std::string step_text(const std::optional<StepTime>& step) {
  if (!step) return "n/a";
  return (step->is_guess ? "~" : "") + report::format_duration(step->ns);
}

std::string watts_text(const std::optional<double>& watts) {
  return watts ? fmt::format("{:.0f} W", *watts) : "n/a";
}

std::string rate_text(double bytes_per_second) {
  return report::format_amount(std::round(bytes_per_second), "B/s");
}

// A sum would count twice what passes through a bond, a bridge or a RAID. So this names the busiest
// device, and counts the others that were active.
std::string traffic_text(const std::vector<Traffic>& devices, const char* in, const char* out) {
  if (devices.empty()) return kNotMeasured;
  const auto active = std::ranges::count_if(devices, [](const Traffic& device) {
    return device.in_per_second + device.out_per_second > 0;
  });
  if (active == 0) return "idle";
  const Traffic& busiest = devices[0];
  return fmt::format("{}: {} {}, {} {}{}", busiest.name, rate_text(busiest.in_per_second), in,
                     rate_text(busiest.out_per_second), out,
                     active > 1 ? fmt::format("; {} more active", active - 1) : "");
}

std::string power_text(const Figures& figures) {
  std::optional<double> gpu_watts;
  size_t measured = 0;
  for (const GpuFigures& gpu : figures.gpus) {
    if (!gpu.watts) continue;
    gpu_watts = gpu_watts.value_or(0) + *gpu.watts;
    ++measured;
  }
  if (!gpu_watts && !figures.cpu_watts)
    return fmt::format("{}; 'perf weave doctor' says why", kNotMeasured);
  return fmt::format("{} {}, CPUs {}", gpu_watts ? counted(measured, "GPU") : "GPUs",
                     gpu_watts ? watts_text(gpu_watts) : kNotMeasured,
                     figures.cpu_watts ? watts_text(figures.cpu_watts) : kNotMeasured);
}

std::string losses_text(const std::vector<perfdata::Loss>& losses) {
  const perfdata::Loss& largest = *std::ranges::max_element(losses, {}, &perfdata::Loss::count);
  return fmt::format("{} of {}{}: {}", report::format_count(largest.count), largest.stream,
                     losses.size() > 1 ? ", and " + counted(losses.size() - 1, "more kind") : "",
                     largest.cause);
}

void add_host(const Figures& figures, std::vector<Line>& lines) {
  lines.push_back({"Power    " + power_text(figures)});
  lines.push_back({"Network  " + traffic_text(figures.network, "in", "out")});
  lines.push_back({"Disk     " + traffic_text(figures.disks, "read", "written")});
  if (!figures.losses.empty()) lines.push_back({"Lost     " + losses_text(figures.losses)});
}

std::vector<report::Stall> stalls_of(const std::vector<analysis::IdleCause>& causes,
                                     uint64_t interval_ns) {
  std::vector<report::Stall> stalls = report::largest_stalls(causes, kCauseLimit);
  std::erase_if(stalls, [&](const report::Stall& stall) {
    return kCauseLimit * stall.function.ns < interval_ns;
  });
  return stalls;
}

// One GPU's part of the screen: a heading, then some of its causes and some of its kernels.
class GpuBlock {
 public:
  GpuBlock(const GpuFigures& gpu, uint64_t interval_ns)
      : gpu_(&gpu), interval_ns_(interval_ns), stalls_(stalls_of(gpu.idle, interval_ns)) {}

  const GpuFigures& gpu() const { return *gpu_; }
  size_t causes_left_out() const { return stalls_.size() - stall_rows_; }
  size_t kernels_left_out() const {
    return gpu_->kernels.size() - (has_kernel_in_heading() ? 1 : kernel_rows_);
  }

  // Takes one more row, if it has anything to put there. Causes come first, since the heading has
  // room for one kernel.
  bool grow() {
    const bool has_stall = stall_rows_ < std::min(stalls_.size(), kMaxRowsOfAKind);
    const bool has_kernel = kernel_rows_ < std::min(gpu_->kernels.size(), kMaxRowsOfAKind);
    if (has_stall && (!has_kernel || stall_rows_ <= kernel_rows_ + 1)) {
      ++stall_rows_;
    } else if (has_kernel) {
      ++kernel_rows_;
    }
    return has_stall || has_kernel;
  }

  void add_lines(size_t width, std::vector<Line>& lines) const {
    lines.push_back({.text = heading(width), .is_heading = true});
    for (size_t i = 0; i < stall_rows_; ++i) {
      lines.push_back({fmt::format("  idle   {:>6}  {}", share(stalls_[i].function.ns),
                                   stalls_[i].describe())});
    }
    for (size_t i = 0; i < kernel_rows_; ++i) {
      const KernelFigures& kernel = gpu_->kernels[i];
      std::string start = fmt::format("  kernel {:>6}  ", share(kernel.ns));
      if (kernel.count != 0) start += report::format_count(kernel.count) + " x ";
      lines.push_back({with_name(start, kernel.name, width)});
    }
  }

 private:
  bool has_kernel_in_heading() const { return kernel_rows_ == 0 && !gpu_->kernels.empty(); }
  std::string share(uint64_t ns) const { return percent(ns, interval_ns_); }

  std::string heading(size_t width) const {
    const std::string figures =
        fmt::format("GPU {}  busy {:>6}  step {:<8}  power {:<5}  ", gpu_->id, share(gpu_->busy_ns),
                    step_text(gpu_->step), watts_text(gpu_->watts));
    if (!has_kernel_in_heading()) return figures + gpu_->name;
    return with_name(figures + "kernel ", gpu_->kernels[0].name, width);
  }

  const GpuFigures* gpu_;
  uint64_t interval_ns_;
  std::vector<report::Stall> stalls_;
  size_t stall_rows_ = 0, kernel_rows_ = 0;
};

// Keeps the GPUs that were least busy, in the order of their numbers.
void keep_idlest(std::vector<GpuBlock>& blocks, size_t count) {
  if (blocks.size() <= count) return;
  analysis::sort_rows(blocks, [](const GpuBlock& a, const GpuBlock& b) {
    return a.gpu().busy_ns < b.gpu().busy_ns;
  });
  blocks.erase(blocks.begin() + static_cast<ptrdiff_t>(count), blocks.end());
  analysis::sort_rows(blocks,
                      [](const GpuBlock& a, const GpuBlock& b) { return a.gpu().id < b.gpu().id; });
}

// The GPUs take rows in turn.
void share_rows(std::vector<GpuBlock>& blocks, size_t rows) {
  for (bool has_grown = true; has_grown;) {
    has_grown = false;
    for (GpuBlock& block : blocks) {
      if (rows == 0) return;
      if (!block.grow()) continue;
      has_grown = true;
      --rows;
    }
  }
}

// Returns "" if nothing is left out.
std::string left_out_text(const std::vector<GpuBlock>& shown, size_t gpu_count) {
  size_t causes = 0, kernels = 0;
  for (const GpuBlock& block : shown) {
    causes += block.causes_left_out();
    kernels += block.kernels_left_out();
  }
  std::vector<std::string> parts;
  if (shown.size() < gpu_count) parts.push_back(counted(gpu_count - shown.size(), "busier GPU"));
  if (causes > 0) parts.push_back(counted(causes, "smaller cause"));
  if (kernels > 0) parts.push_back(counted(kernels, "smaller kernel"));
  return parts.empty() ? "" : "Left out: " + join(parts, ", ");
}

void add_gpus(const Figures& figures, Size room, std::vector<Line>& lines) {
  std::vector<GpuBlock> blocks;
  blocks.reserve(figures.gpus.size());
  for (const GpuFigures& gpu : figures.gpus) blocks.emplace_back(gpu, figures.ns());
  // One row is kept for saying what is left out.
  const size_t rows = std::max<size_t>(room.rows, 2) - 1;
  keep_idlest(blocks, rows);
  share_rows(blocks, rows - blocks.size());
  for (const GpuBlock& block : blocks) block.add_lines(room.columns, lines);
  if (std::string text = left_out_text(blocks, figures.gpus.size()); !text.empty())
    lines.push_back({std::move(text)});
}

void add_job_without_gpu(const View& view, size_t width, std::vector<Line>& lines) {
  add_wrapped("No GPU work: " + view.why_no_gpu, width, lines);
  const analysis::WithoutGpu& job = view.figures->without_gpu;
  const uint64_t interval_ns = view.figures->ns();
  const std::vector<report::Stall> stalls = stalls_of(job.causes, interval_ns);
  if (stalls.empty()) return;
  lines.push_back({.text = fmt::format("Process {} ({})", job.pid, job.name), .is_heading = true});
  for (size_t i = 0; i < std::min(stalls.size(), kMaxRowsOfAKind); ++i) {
    lines.push_back({fmt::format("  {:>6}  {}", percent(stalls[i].function.ns, interval_ns),
                                 stalls[i].describe())});
  }
}

Line title_line(const View& view, std::string_view keys, size_t width) {
  std::string end(keys);
  if (view.figures) {
    end = fmt::format("  {}last {}{}", view.figures->simulated ? "SIMULATED, " : "",
                      report::format_duration(view.figures->ns()), keys);
  }
  const size_t room = width - std::min(width, end.size());
  std::string title = clip(view.title, room);
  title.append(room - columns(title), ' ');
  return {.text = title + end, .is_heading = true};
}

// The GPUs matter most, so on a very short screen it is the host's lines that are cut.
std::vector<Line> lay_out_figures(const View& view, std::string_view keys, Size room) {
  std::vector<Line> lines = {title_line(view, keys, room.columns)};
  if (!view.figures) {
    lines.push_back({"Waiting for the first interval"});
    return lines;
  }
  add_host(*view.figures, lines);
  lines.resize(std::clamp<size_t>(room.rows / 2, 1, lines.size()));
  if (view.figures->gpus.empty()) {
    add_job_without_gpu(view, room.columns, lines);
  } else {
    const size_t rows = room.rows - std::min(room.rows, lines.size());
    add_gpus(*view.figures, {.columns = room.columns, .rows = rows}, lines);
  }
  return lines;
}

void add_output(const std::vector<std::string>& output, size_t rows, std::vector<Line>& lines) {
  if (output.empty() || rows < 2) return;
  const size_t shown = std::min(output.size(), rows - 1);
  lines.resize(lines.size() + rows - 1 - shown);
  lines.push_back({.text = "Output (all of it is printed on leaving)", .is_heading = true});
  for (size_t i = output.size() - shown; i < output.size(); ++i) lines.push_back({output[i]});
}

}  // namespace

std::vector<Line> lay_out_screen(const View& view, const std::vector<std::string>& output,
                                 Size size) {
  const bool has_losses = view.figures && !view.figures->losses.empty();
  const size_t share = size.rows / kOutputShare;
  size_t output_rows = output.empty() || share < 2 ? 0 : std::min(share, output.size() + 1);
  // The line about losses comes and goes, and the GPUs' lines should not change with it.
  if (has_losses && output_rows > 0) --output_rows;
  const Size room = {.columns = size.columns, .rows = size.rows - output_rows};
  std::vector<Line> lines = lay_out_figures(view, "  q leaves", room);
  lines.resize(std::min(lines.size(), room.rows));
  add_output(output, size.rows - lines.size(), lines);
  lines.resize(size.rows);
  for (Line& line : lines) line.text = clip(line.text, size.columns);
  return lines;
}

std::string to_text(const View& view, size_t width) {
  std::string text;
  for (const Line& line : lay_out_figures(view, "", {.columns = width, .rows = SIZE_MAX}))
    text += printable(line.text) + "\n";
  return text + "\n";
}

}  // namespace weave::top
