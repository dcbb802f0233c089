#include "report/places.h"

#include <fmt/core.h>

#include <map>
#include <set>
#include <tuple>

#include "analysis/sort_rows.h"
#include "base/text.h"
#include "symbols/demangle.h"

namespace weave::report {
namespace {

using analysis::BlockedOn;
using analysis::Place;

constexpr size_t kCalleeWidth = 32;

using FunctionKey = std::tuple<std::string_view, std::string_view, uint32_t, std::string_view>;
FunctionKey function_key(const Place& place) {
  return {place.function, place.file, place.first_line, place.inlined_into};
}

// A package's __init__.py says nothing without its folder.
std::string file_name(const std::string& path) {
  size_t slash = path.rfind('/');
  if (path.ends_with("/__init__.py") && slash > 0) slash = path.rfind('/', slash - 1);
  return printable(path.substr(slash + 1));
}

// Only the names of C++ functions can be shortened by their parts.
std::string function_name(const Place& place, size_t width) {
  if (place.binary.empty()) return elide(printable(place.function), 2 * width);
  return symbols::shorten(place.function, width);
}

}  // namespace

std::string place_text(const Place& place, size_t width) {
  if (place.offset != 0) return fmt::format("{}+{:#x}", file_name(place.binary), place.offset);
  const std::string name = function_name(place, width);
  if (!place.inlined_into.empty()) {
    return fmt::format("{} ({}:{}, inlined in {})", name, file_name(place.file), place.line,
                       symbols::shorten(place.inlined_into, width));
  }
  if (place.line != 0) return fmt::format("{} ({}:{})", name, file_name(place.file), place.line);
  return place.first_line != 0 ? fmt::format("{} ({})", name, file_name(place.file)) : name;
}

std::string main_callee(const analysis::Where& where, size_t width) {
  if (!where.callees.empty() && 2 * where.callees[0].ns >= where.ns)
    return elide(printable(where.callees[0].name), 2 * width);
  const bool names_call = !where.calls.empty() && where.calls[0].name != where.function;
  return names_call ? printable(where.calls[0].name) : "";
}

std::vector<FunctionTime> functions_of(const std::vector<analysis::Where>& places) {
  std::vector<FunctionTime> functions;
  std::map<FunctionKey, size_t> indexes;
  for (const analysis::Where& where : places) {
    // Each line of a module's top level is a task of its own, such as an import.
    const auto [index, is_new] = indexes.try_emplace(function_key(where), functions.size());
    const bool stands_alone = is_new || where.function == "<module>";
    if (stands_alone) {
      FunctionTime& function = functions.emplace_back();
      static_cast<Place&>(function) = where;
      function.line_ns = where.ns;
      if (!where.calls.empty()) function.call = where.calls[0].name;
      if (where.calls.empty()) function.callee = main_callee(where, kCalleeWidth);
    }
    FunctionTime& function = stands_alone ? functions.back() : functions[index->second];
    function.ns += where.ns;
    function.throttled_ns += where.throttled_ns;
    function.blocked_on.insert(function.blocked_on.end(), where.blocked_on.begin(),
                               where.blocked_on.end());
  }
  analysis::sort_rows(functions,
                      [](const FunctionTime& a, const FunctionTime& b) { return a.ns > b.ns; });
  return functions;
}

std::vector<FunctionTotal> totals_by_function(const std::vector<analysis::IdleCause>& causes) {
  std::vector<FunctionTotal> parts;
  for (const analysis::IdleCause& cause : causes) {
    for (FunctionTime& function : functions_of(cause.where))
      parts.push_back({std::move(function), cause.cause});
  }
  const auto is_longer = [](const FunctionTotal& a, const FunctionTotal& b) {
    return a.time.ns > b.time.ns;
  };
  analysis::sort_rows(parts, is_longer);

  // A function's first part is its largest, and so gives it its line and its cause.
  std::vector<FunctionTotal> totals;
  std::map<decltype(Place().function_key()), size_t> indexes;
  for (FunctionTotal& part : parts) {
    const auto [index, is_new] = indexes.try_emplace(part.time.function_key(), totals.size());
    if (is_new) {
      totals.push_back(std::move(part));
      continue;
    }
    FunctionTime& total = totals[index->second].time;
    total.ns += part.time.ns;
    if (part.time.line == total.line) total.line_ns += part.time.line_ns;
  }
  analysis::sort_rows(totals, is_longer);
  return totals;
}

std::string function_text(const FunctionTime& function, size_t width) {
  std::string text = place_text(function, width);
  if (5 * function.line_ns >= 4 * function.ns)
    return function.callee.empty() ? text : text + " > " + function.callee;
  if (function.offset != 0) return text + " and elsewhere in it";
  if (function.line == 0) return text;
  if (!function.inlined_into.empty()) return text + " and its other lines";
  return text.substr(0, text.size() - 1) + " and other lines)";
}

std::string Blocker::subject() const {
  const bool is_process = first.pid == first.tid;
  std::string name = printable(first.thread);
  if (first.tid == 0) return name;
  const std::string who =
      thread_count > 1 ? fmt::format("{} {}", thread_count, is_process ? "processes" : "threads")
                       : fmt::format("{} {}", is_process ? "process" : "thread", first.tid);
  return name.empty() ? who : fmt::format("{} ({})", who, name);
}

std::vector<Blocker> blockers_of(const std::vector<BlockedOn>& lines) {
  struct Group {
    const BlockedOn* largest = nullptr;
    std::set<uint32_t> tids;
    std::map<Place, uint64_t> ns_by_place;
  };
  std::map<std::tuple<std::string_view, analysis::Cause, FunctionKey>, Group> groups;
  for (const BlockedOn& line : lines) {
    // A function says more than the names of the threads that are in it, or their share of the
    // CPUs.
    const bool has_function = line.function != analysis::kUnknownFunction;
    const bool is_starved = has_function && line.cause == analysis::Cause::kCpuStarved;
    Group& group =
        groups[{has_function ? std::string_view() : line.thread,
                is_starved ? analysis::Cause::kHostCompute : line.cause, function_key(line)}];
    if (group.largest == nullptr || line.ns > group.largest->ns) group.largest = &line;
    group.tids.insert(line.tid);
    group.ns_by_place[line] += line.ns;
  }
  std::vector<Blocker> blockers;
  for (const auto& [key, group] : groups) {
    FunctionTime time;
    for (const auto& [place, ns] : group.ns_by_place) {
      time.ns += ns;
      if (ns <= time.line_ns) continue;
      static_cast<Place&>(time) = place;
      time.line_ns = ns;
    }
    blockers.push_back({*group.largest, group.tids.size(), std::move(time)});
  }
  analysis::sort_rows(blockers,
                      [](const Blocker& a, const Blocker& b) { return a.time.ns > b.time.ns; });
  return blockers;
}

}  // namespace weave::report
