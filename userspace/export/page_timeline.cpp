// Writes the chart as JSON, which web/data.js reads.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "export/page_parts.h"

namespace weave::exporters {
namespace {

// Most of a line's bytes are digits, so it has only those that can be seen.
Json peak_json(double peak) {
  return std::isnan(peak) ? Json() : strtod(fmt::format("{:.4g}", peak).c_str(), nullptr);
}

Json panel_json(const Panel& panel) {
  const auto line_json = [](const Line& line) {
    return Json::object({{"name", line.name},
                         {"colour", css_colour(line.colour)},
                         {"peaks", Json::array_of(line.peaks, peak_json)}});
  };
  return Json::object({{"title", panel.title},
                       {"unit", panel.unit},
                       {"left_out", panel.left_out},
                       {"lines", Json::array_of(panel.lines, line_json)}});
}

class LaneWriter {
 public:
  LaneWriter(const timeline::Trace& trace, PageNames& names) : trace_(trace), names_(names) {}

  Json group_json(const Group& group) {
    return Json::object({{"title", group.title},
                         {"note", group.note},
                         {"is_thread", group.kind == GroupKind::kThread},
                         {"is_open", group.is_open},
                         {"lanes", Json::array_of(group.lanes, [&](const Lane& lane) {
                            return lane_json(lane);
                          })}});
  }

 private:
  Json lane_json(const Lane& lane) {
    return Json::object(
        {{"name", lane.name},
         {"kind", key_of(lane.kind)},
         {"owner", names_.label(lane.owner)},
         {"left_out", lane.left_out},
         {"rows", Json::array_of(lane.rows, [&](const Row& row) { return row_json(row); })}});
  }

  // A bin is [start, length, count], and then a category and its time for each share.
  Json bin_json(const Bin& bin) const {
    Json json = Json::array(page_time(trace_, bin.start), bin.end - bin.start, bin.count);
    for (const Share& share : bin.shares) {
      json.push_back(share.category);
      json.push_back(share.ns);
    }
    return json;
  }

  // Slices are written column by column, with small differences in place of times, because that
  // compresses best. A column that has only its usual value is left out.
  Json row_json(const Row& row) {
    Json json = Json::object(
        {{"bins", Json::array_of(row.bins, [&](const Bin& bin) { return bin_json(bin); })}});
    const auto add_column = [&](const char* key, auto value_of) {
      if (std::ranges::any_of(row.slices, [&](const Slice& one) { return !!value_of(one); }))
        json.set(key, Json::array_of(row.slices, value_of));
    };
    uint64_t previous_end = trace_.extent.start;
    json.set("pause", Json::array_of(row.slices, [&](const Slice& slice) {
               return static_cast<int64_t>(slice.start - std::exchange(previous_end, slice.end));
             }));
    add_column("length", [](const Slice& slice) { return slice.end - slice.start; });
    add_column("label", [&](const Slice& slice) { return names_.label(slice.label); });
    add_column("category", [](const Slice& slice) { return slice.category; });
    add_column("stack", [&](const Slice& slice) { return names_.stack(slice.stack); });
    add_column("detail", [&](const Slice& slice) { return names_.label(slice.detail); });
    add_column("link", [&](const Slice& slice) { return names_.label(slice.link); });
    add_column("latency", [](const Slice& slice) {
      return static_cast<int64_t>(slice.start - slice.launch_time.value_or(slice.start));
    });
    add_column("bytes", [](const Slice& slice) { return slice.bytes; });
    return json;
  }

  const timeline::Trace& trace_;
  PageNames& names_;
};

}  // namespace

const char* key_of(LaneKind kind) {
  constexpr const char* kKeys[] = {"steps", "path",      "work",   "idle",  "ranges",
                                   "marks", "operators", "frames", "calls", "states"};
  static_assert(std::size(kKeys) == static_cast<size_t>(LaneKind::kStates) + 1);
  return kKeys[static_cast<size_t>(kind)];
}

Json page_timeline(const timeline::Trace& trace, const Chart& chart, PageNames& names) {
  LaneWriter writer(trace, names);
  const auto category_json = [](const Category& category) {
    return Json::object({{"name", category.name}, {"colour", css_colour(category.colour)}});
  };
  return Json::object(
      {{"start", page_time(trace, chart.extent.start)},
       {"end", page_time(trace, chart.extent.start + chart.length())},
       {"categories", Json::array_of(chart.categories, category_json)},
       {"cause_count", std::size(analysis::kCauses)},
       {"legend", Json::array_of(legend_of(chart), [](CategoryId id) { return id; })},
       {"groups",
        Json::array_of(chart.groups, [&](const Group& group) { return writer.group_json(group); })},
       {"panels", Json::array_of(chart.panels, panel_json)},
       {"notes", chart.notes}});
}

}  // namespace weave::exporters
