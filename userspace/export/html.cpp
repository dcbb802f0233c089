// Writes the report as one web page that works offline. The page's script, web/report.js, draws
// everything from a block of JSON that this file makes.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <map>
#include <set>

#include "base/embed.h"
#include "base/interner.h"
#include "base/strings.h"
#include "base/text.h"
#include "export/chart.h"
#include "export/files.h"
#include "report/findings.h"
#include "report/json.h"
#include "report/json_value.h"
#include "symbols/distinct_names.h"

WEAVE_EMBED(web_page, WEAVE_WEB "/report.html")
WEAVE_EMBED(web_style, WEAVE_WEB "/report.css")
WEAVE_EMBED(web_script, WEAVE_WEB "/report.js")
WEAVE_EMBED(uplot_style, WEAVE_WEB "/vendor/uPlot.min.css")
WEAVE_EMBED(uplot_script, WEAVE_WEB "/vendor/uPlot.iife.min.js")
WEAVE_EMBED(d3_script, WEAVE_WEB "/vendor/d3-selection.min.js")
WEAVE_EMBED(flame_style, WEAVE_WEB "/vendor/d3-flamegraph.css")
WEAVE_EMBED(flame_script, WEAVE_WEB "/vendor/d3-flamegraph.min.js")

namespace weave::exporters {
namespace {

using report::Json;

// These limits bound the size of the page, however large the recording is.
constexpr size_t kChartBins = 4000;
constexpr size_t kMaxBars = 200'000;
constexpr size_t kMaxRowsByDepth[] = {1000, 100, 12};  // For the report's lists, outermost first.
constexpr size_t kMaxTextLength = 300;
constexpr size_t kMaxFlameStacks = 2000;
constexpr size_t kMaxFlameNames = 10'000;
constexpr size_t kMaxFlameNameLength = 150;
constexpr size_t kMaxFlameDepth = 64;

std::string css_colour(Colour colour) { return fmt::format("#{:06x}", colour); }

// Numbers are rounded to what can be seen, because most of the page's bytes are their digits.
double to_two_decimals(double value) { return std::round(value * 100) / 100; }
double to_four_digits(double value) {
  return strtod(fmt::format("{:.4g}", value).c_str(), nullptr);
}

// A bar is [start in ns, length in ns, label, colour]. In a binned lane, [bottom, top] follow.
Json bar_json(const Bar& bar, bool binned) {
  Json array = Json::array(std::llround(bar.start * 1e9), std::llround((bar.end - bar.start) * 1e9),
                           bar.label, bar.colour);
  if (binned) {
    array.push_back(to_two_decimals(bar.bottom));
    array.push_back(to_two_decimals(bar.top));
  }
  return array;
}

Json lane_json(const Lane& lane) {
  Json bars = Json::array_of(lane.bars, [&](const Bar& bar) { return bar_json(bar, lane.binned); });
  return Json::object(
      {{"name", printable(lane.name)}, {"binned", lane.binned}, {"bars", std::move(bars)}});
}

Json line_json(const Line& line) {
  Json peaks = Json::array_of(
      line.peaks, [](double peak) { return std::isnan(peak) ? Json() : to_four_digits(peak); });
  return Json::object(
      {{"name", line.name}, {"colour", css_colour(line.colour)}, {"peaks", std::move(peaks)}});
}

Json panel_json(const Panel& panel) {
  Json legend = Json::array();
  for (const auto& [name, colour] : panel.legend)
    legend.push_back(Json::array(name, css_colour(colour)));
  return Json::object({{"title", panel.title},
                       {"unit", panel.unit},
                       {"lanes", Json::array_of(panel.lanes, lane_json)},
                       {"lines", Json::array_of(panel.lines, line_json)},
                       {"legend", std::move(legend)}});
}

// Each stack is an array: its weight in ns, then its frames as indexes into a list of names. The
// heaviest stacks come first, and those that are past the limits are summed into one.
Json flame_json(const analysis::Flame& flame) {
  std::multimap<uint64_t, const std::vector<std::string>*, std::greater<>> heaviest_first;
  for (const auto& [frames, ns] : flame) heaviest_first.emplace(ns, &frames);

  Interner names;
  Json stacks = Json::array();
  size_t stack_count = 0;
  uint64_t left_out_ns = 0;
  for (const auto& [ns, frames] : heaviest_first) {
    if (stack_count >= kMaxFlameStacks || names.size() >= kMaxFlameNames) {
      left_out_ns += ns;
      continue;
    }
    Json stack = Json::array(ns);
    for (const std::string& name :
         std::span(*frames).last(std::min(frames->size(), kMaxFlameDepth)))
      stack.push_back(names.id(name));
    stacks.push_back(std::move(stack));
    ++stack_count;
  }
  if (left_out_ns > 0) stacks.push_back(Json::array(left_out_ns, names.id("[smaller stacks]")));

  std::vector<std::string> texts(names.size());
  for (uint32_t id = 0; id < names.size(); ++id) texts[id] = names.text(id);
  return Json::object({{"names", symbols::shorten_distinctly(texts, kMaxFlameNameLength)},
                       {"stacks", std::move(stacks)}});
}

// The first pass only collects the strings, and the second meets them in the same order.
void shorten_strings(Json& json) {
  std::vector<std::string> texts;
  json.transform_strings([&](std::string_view text) { return texts.emplace_back(text); });
  texts = symbols::shorten_distinctly(texts, kMaxTextLength, symbols::shorten_text);
  size_t next = 0;
  json.transform_strings([&](std::string_view /*text*/) { return std::move(texts[next++]); });
}

void drop_other_gpus(const timeline::Trace& trace, const ShownGpus& shown,
                     analysis::GpuSummary& gpu) {
  std::set<std::pair<std::string_view, uint32_t>> keys;
  for (const ShownGpu& each : shown.gpus)
    keys.emplace(trace.devices[each.device].host, trace.devices[each.device].id);
  std::erase_if(gpu.devices, [&](const auto& row) { return !keys.contains({row.host, row.id}); });
  const auto is_of_other_gpu = [&](const auto& row) {
    return !keys.contains({row.host, row.device});
  };
  std::erase_if(gpu.kernels, is_of_other_gpu);
  std::erase_if(gpu.copies, is_of_other_gpu);
  // The totals refer to the kernels by their places in the list, and the page does not show them.
  gpu.kernel_totals.clear();
}

// The page shows what `report --json` prints, less the counters that never rose, and cut to size.
Json report_json(const timeline::Trace& trace, analysis::Report report, const ShownGpus& shown) {
  std::erase_if(report.counters,
                [](const analysis::CounterSummary& counter) { return counter.total == 0; });
  // The findings are about the whole job, so they are made before any GPU is dropped.
  const std::vector<std::string> findings = report::findings(report);
  if (shown.is_sample()) drop_other_gpus(trace, shown, report.gpu);
  Json json = Json::parse(report::to_json(report));
  json.truncate_arrays(kMaxRowsByDepth);
  shorten_strings(json);
  json.set("findings", findings);
  return json;
}

Json cause_colours_json() {
  Json colours = Json::object();
  for (size_t cause = 0; cause < std::size(kCauseColours); ++cause)
    colours.set(analysis::kCauses[cause].key, css_colour(kCauseColours[cause]));
  return colours;
}

Json page_data(analysis::Analyses& analyses) {
  analysis::Report report = analyses.report();
  const ShownGpus shown = choose_gpus(analyses.trace, report);
  const Chart chart = make_chart(
      analyses, report, shown,
      {.bins = kChartBins, .bars_per_lane = kMaxBars / max_lanes(shown), .with_calls = true});
  Json data = Json::object(
      {{"file", symbols::shorten_text(report.file, kMaxTextLength)},
       {"seconds", chart.seconds},
       {"bins", chart.bins},
       {"gpu_count", shown.all},
       {"labels", chart.labels},
       {"panels", Json::array_of(chart.panels, panel_json)},
       {"causes", cause_colours_json()},
       {"gpu_flame", flame_json(gpu_flame(analyses.trace, analyses.selection, analyses.gaps))},
       {"idle_flame", flame_json(idle_flame(analyses.trace, analyses.idle()))}});
  data.set("report", report_json(analyses.trace, std::move(report), shown));
  data.sort_keys();
  return data;
}

// The JSON goes inside a <script> element. Once it has no '<', no name from the recording can close
// that element.
std::string escape_for_script(std::string_view json) {
  std::string escaped;
  for (const char c : json) {
    if (c == '<') {
      escaped += "\\u003c";
    } else {
      escaped += c;
    }
  }
  return escaped;
}

void write_lines(NewFile& file, std::initializer_list<std::string_view> texts) {
  for (const std::string_view text : texts) {
    file.write(text);
    file.write("\n");
  }
}

}  // namespace

void write_html(analysis::Analyses& analyses, NewFile& file) {
  const std::string data = escape_for_script(page_data(analyses).compact());
  // web/report.html marks each place to fill in with a name between two '@'.
  for (std::string_view rest = web_page(); !rest.empty();) {
    file.write(take_until(rest, '@'));
    const std::string_view placeholder = take_until(rest, '@');
    if (placeholder == "styles") {
      write_lines(file, {uplot_style(), flame_style(), web_style()});
    } else if (placeholder == "data") {
      write_lines(file, {data});
    } else if (placeholder == "scripts") {
      write_lines(file, {uplot_script(), d3_script(), flame_script(), web_script()});
    }
  }
}

}  // namespace weave::exporters
