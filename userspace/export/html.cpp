#include <cmath>
#include <nlohmann/json.hpp>

#include "base/embed.h"
#include "base/text.h"
#include "export/files.h"
#include "export/json.h"
#include "export/panels.h"
#include "symbols/demangle.h"

WEAVE_EMBED(web_page, WEAVE_WEB "/report.html")
WEAVE_EMBED(web_style, WEAVE_WEB "/report.css")
WEAVE_EMBED(web_script, WEAVE_WEB "/report.js")
WEAVE_EMBED(uplot_style, WEAVE_WEB "/vendor/uPlot.min.css")
WEAVE_EMBED(uplot_script, WEAVE_WEB "/vendor/uPlot.iife.min.js")
WEAVE_EMBED(d3_script, WEAVE_WEB "/vendor/d3-selection.min.js")
WEAVE_EMBED(flame_style, WEAVE_WEB "/vendor/d3-flamegraph.css")
WEAVE_EMBED(flame_script, WEAVE_WEB "/vendor/d3-flamegraph.min.js")

namespace weave::output {
namespace {

using Json = nlohmann::json;

// These bound the file, whatever the recording's size.
constexpr ChartSize kSize = {4000, 200'000, true};
constexpr size_t kMostRows = 1000, kLongestName = 300, kMostStacks = 2000, kDeepest = 64;

std::string hex_colour(uint32_t rgb) { return fmt::format("#{:06x}", rgb); }
double rounded(double value, double scale) { return std::round(value * scale) / scale; }

Json panel_json(const Panel& panel) {
  Json object = {{"title", panel.title},
                 {"unit", panel.unit},
                 {"lanes", Json::array()},
                 {"lines", Json::array()},
                 {"legend", Json::array()}};
  for (const auto& [name, colour] : panel.legend)
    object["legend"].push_back({name, hex_colour(colour)});
  for (const Lane& lane : panel.lanes) {
    Json bars = Json::array();
    for (const Bar& bar : lane.bars) {
      Json& row =
          bars.emplace_back(Json{std::llround(bar.start * 1e9),
                                 std::llround((bar.end - bar.start) * 1e9), bar.label, bar.colour});
      if (lane.binned) row.insert(row.end(), {rounded(bar.bottom, 100), rounded(bar.top, 100)});
    }
    object["lanes"].push_back(
        {{"name", printable(lane.name)}, {"binned", lane.binned}, {"bars", std::move(bars)}});
  }
  for (const Line& line : panel.lines) {
    Json peaks = Json::array();
    for (const double peak : line.peaks)
      peaks.push_back(
          std::isnan(peak) ? Json() : Json(strtod(fmt::format("{:.4g}", peak).c_str(), nullptr)));
    object["lines"].push_back(
        {{"name", line.name}, {"colour", hex_colour(line.colour)}, {"peaks", std::move(peaks)}});
  }
  return object;
}

// Stacks as indices into one list of names. The smallest are summed.
Json flame_json(const analysis::Flame& flame) {
  std::multimap<uint64_t, const Words*, std::greater<>> ranked;
  for (const auto& [frames, ns] : flame) ranked.emplace(ns, &frames);
  Interner seen;
  Json names = Json::array(), stacks = Json::array();
  const auto id = [&](const std::string& name) {
    if (seen.id(name) == names.size()) names.push_back(symbols::shorten(name, kLongestName / 2));
    return seen.id(name);
  };
  uint64_t rest = 0;
  for (const auto& [ns, frames] : ranked) {
    if (stacks.size() >= kMostStacks || names.size() >= 5 * kMostStacks) {
      rest += ns;
      continue;
    }
    Json& stack = stacks.emplace_back(Json::array({ns}));
    for (const std::string& name : std::span(*frames).last(std::min(frames->size(), kDeepest)))
      stack.push_back(id(name));
  }
  if (rest > 0) stacks.push_back({rest, id("[smaller stacks]")});
  return {{"names", names}, {"stacks", stacks}};
}

void trim(Json& value, size_t most_rows) {
  if (value.is_string()) value = elide(printable(value.get<std::string>()), kLongestName);
  if (value.is_array() && value.size() > most_rows)
    value.erase(value.begin() + static_cast<ptrdiff_t>(most_rows), value.end());
  for (Json& inner : value) {
    if (value.is_structured())
      trim(inner, value.is_array() ? std::max<size_t>(most_rows / 10, 12) : most_rows);
  }
}

}  // namespace

void write_html(analysis::Analyses& from, NewFile& to) {
  analysis::Report report = from.report();
  const Chart chart = make_chart(from, report, kSize);
  std::erase_if(report.counters,
                [](const analysis::Counter& counter) { return counter.total == 0; });
  Json data = {{"file", elide(printable(report.file), kLongestName)},
               {"report", Json::parse(to_json(report))},
               {"seconds", chart.seconds},
               {"bins", chart.bins},
               {"labels", chart.labels},
               {"panels", Json::array()},
               {"gpu_flame", flame_json(gpu_flame(from.trace, from.selection, from.gaps))},
               {"idle_flame", flame_json(idle_flame(from.trace, from.idle()))}};
  trim(data["report"], kMostRows);
  for (const Panel& panel : chart.panels) data["panels"].push_back(panel_json(panel));
  for (size_t cause = 0; cause < std::size(kCauseColours); ++cause)
    data["causes"][analysis::kCauses[cause].key] = hex_colour(kCauseColours[cause]);

  // With no '<' in it, nothing in the data can end its element.
  std::string text;
  for (const char c : data.dump(-1, ' ', true, Json::error_handler_t::replace))
    c == '<' ? text += "\\u003c" : text += c;
  const std::map<std::string_view, std::vector<std::string_view>> parts = {
      {"styles", {uplot_style(), flame_style(), web_style()}},
      {"data", {text}},
      {"scripts", {uplot_script(), d3_script(), flame_script(), web_script()}}};
  for (std::string_view page = web_page(); !page.empty();) {
    to.write(take_until(page, '@'));
    if (page.empty()) break;
    for (const std::string_view part : parts.at(take_until(page, '@'))) {
      to.write(part);
      to.write("\n");
    }
  }
}

}  // namespace weave::output
