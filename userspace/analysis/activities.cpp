#include "analysis/activities.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "analysis/analyses.h"
#include "analysis/call_roles.h"
#include "analysis/host_timeline.h"
#include "analysis/range_names.h"
#include "analysis/sort_rows.h"
#include "analysis/threads.h"
#include "base/step_names.h"

namespace weave::analysis {
namespace {

using timeline::GpuSlice;

using FunctionKey = std::pair<bool, decltype(Place().function_key())>;
FunctionKey key_of(const Activity& activity) {
  return {activity.is_on_gpu, activity.place.function_key()};
}

}  // namespace

uint32_t ActivitySummer::range_of(const IdleSlice& slice) {
  if (naming_ == Naming::kByFunction || slice.range != kNoName) return slice.range;
  const timeline::Trace& trace = analyses_.trace;
  const uint32_t frame = analyses_.code.where(slice.stack);
  if (frame != kNoFrame && trace.stacks.frames()[frame].file != symbols::kOperatorFile)
    return kNoName;
  const uint32_t range = analyses_.host_timeline().range_names().at(slice.tid, slice.start);
  return range == kNoName || is_named_as_step(trace.names.text(range)) ? kNoName : range;
}

void ActivitySummer::add_thread(timeline::TaskId tid, Interval time, double weight) {
  constexpr uint64_t kPartNs = 100'000'000;
  HostTimeline& host = analyses_.host_timeline();
  const CallingThread* thread = analyses_.roles().find_thread(tid);
  const auto add_part = [&](Interval part) {
    for (const IdleSlice& slice :
         host.split({.tid = tid, .time = part, .pid = thread != nullptr ? thread->pid : 0})) {
      const uint32_t range = range_of(slice);
      const uint64_t frame = range == kNoName ? analyses_.code.where(slice.stack) : kNoFrame;
      Sum& sum = on_host_[{frame << 32 | range,
                           uint64_t{slice.call} << 8 | static_cast<uint8_t>(slice.cause)}];
      sum = {.stack = slice.stack,
             .range = range,
             .call = slice.call,
             .cause = slice.cause,
             .missing = slice.missing,
             .ns = sum.ns + weight * static_cast<double>(slice.end - slice.start)};
    }
  };
  for_each_part(time, add_part, kPartNs);
}

void ActivitySummer::add_work(const GpuSlice& slice, double ns) {
  on_gpu_[{analyses_.trace.name_of(slice), 0}] += ns;
}

uint64_t ActivitySummer::add_gpu(timeline::TaskId pid, uint32_t device, Interval time,
                                 bool with_collectives, double weight) {
  // Work that started earlier may still run. This many slices for each GPU are searched for that.
  constexpr size_t kLookBack = 16;
  const timeline::Trace& trace = analyses_.trace;
  const std::span<const GpuSlice> all = trace.gpu_slices;
  const auto first = static_cast<size_t>(
      std::lower_bound(all.begin(), all.end(), GpuSlice{.start = time.start}) - all.begin());
  uint64_t busy_ns = 0, busy_until = time.start;
  for (const GpuSlice& slice :
       all.subspan(first - std::min(first, kLookBack * trace.devices.size()))) {
    if (slice.start >= time.end) break;
    if (slice.pid != pid || trace.device_of(slice) != device || slice.end <= time.start ||
        (!with_collectives && analyses_.collective_kernels.has(slice)))
      continue;
    const uint64_t start = std::max(slice.start, time.start), end = std::min(slice.end, time.end);
    add_work(slice, weight * static_cast<double>(end - start));
    busy_ns += end - std::min(end, std::max(start, busy_until));
    busy_until = std::max(busy_until, end);
  }
  return busy_ns;
}

std::vector<Activity> ActivitySummer::finish() const {
  const timeline::Trace& trace = analyses_.trace;
  std::vector<Activity> parts;
  for (const auto& [key, sum] : on_host_.entries()) {
    const uint32_t library_call = analyses_.code.communication_call(sum.stack);
    const std::string call = sum.call != kNoName ? trace.names.text(sum.call)
                                                 : trace.stacks.frames()[library_call].function;
    parts.push_back({.place = analyses_.code.place_of(sum.stack),
                     .cause = sum.cause,
                     .missing = sum.missing,
                     .call = call,
                     .ns = static_cast<uint64_t>(std::llround(sum.ns))});
    Place& place = parts.back().place;
    if (sum.range != kNoName) {
      const std::string& name = trace.names.text(sum.range);
      place = {.function = is_named_as_step(name) ? without_number(name) : name};
    }
    if (place == Place() && !call.empty()) place.function = call;
  }
  for (const auto& [key, ns] : on_gpu_.entries()) {
    parts.push_back({.is_on_gpu = true,
                     .place = {.function = trace.names.text(static_cast<uint32_t>(key.first))},
                     .ns = static_cast<uint64_t>(std::llround(ns))});
  }
  const auto is_longer = [](const Activity& a, const Activity& b) { return a.ns > b.ns; };
  sort_rows(parts, is_longer);

  // A function's first part is its largest, and so gives it its line and its cause.
  std::vector<Activity> activities;
  std::map<FunctionKey, size_t> indexes;
  for (Activity& part : parts) {
    const auto [index, is_new] = indexes.try_emplace(key_of(part), activities.size());
    if (is_new) {
      activities.push_back(std::move(part));
    } else {
      activities[index->second].ns += part.ns;
    }
  }
  sort_rows(activities, is_longer);
  return activities;
}

Activity largest_excess(std::span<const Activity> activities, std::span<const Activity> usual,
                        bool on_gpu) {
  std::map<FunctionKey, uint64_t> usual_ns;
  for (const Activity& activity : usual) usual_ns[key_of(activity)] = activity.ns;
  Activity largest;
  for (const Activity& activity : activities) {
    const uint64_t excess = activity.ns - std::min(activity.ns, usual_ns[key_of(activity)]);
    if (activity.is_on_gpu != on_gpu || excess <= largest.ns) continue;
    largest = activity;
    largest.ns = excess;
  }
  return largest;
}

}  // namespace weave::analysis
