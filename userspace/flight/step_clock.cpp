#include "flight/step_clock.h"

#include <algorithm>
#include <tuple>
#include <vector>

#include "base/glob.h"
#include "base/step_names.h"

namespace weave::flight {
namespace {

constexpr uint64_t kChoiceIntervalNs = 100'000'000;
constexpr size_t kMaxMarkers = 8192;
// A few repeats may be an outer loop, such as of epochs, and have no median worth the name.
constexpr uint64_t kFewestSteps = 10;

// Such a call has a stack only when it takes long, so it is known by its name.
bool is_wait(std::string_view call) {
  return call.ends_with("Synchronize") || call == "clFinish" || call == "clWaitForEvents";
}

}  // namespace

bool StepClock::Marker::is_steady_at(uint64_t position) const {
  const uint64_t distance = position - last_position;
  return 10 * (std::max(distance, last_distance) - std::min(distance, last_distance)) <= distance;
}

void StepClock::Marker::add(uint64_t time, uint64_t position) {
  if (first_time == 0) first_time = time;
  if (last_time != 0) {
    const bool is_steady = is_steady_at(position);
    steady_periods += is_steady ? 1 : 0;
    steady_in_a_row = is_steady ? steady_in_a_row + 1 : 0;
    last_distance = position - last_position;
    latest_ns[periods++ % latest_ns.size()] = time - last_time;
  }
  last_time = time;
  last_position = position;
}

uint64_t StepClock::Marker::period_ns(size_t steps_back) const {
  return latest_ns[(periods - 1 - steps_back) % latest_ns.size()];
}

uint64_t StepClock::Marker::median_ns(size_t steps) const {
  auto times = latest_ns;
  steps = std::min({steps, times.size(), periods});
  for (size_t i = 0; i < steps; ++i) times[i] = period_ns(i);
  std::nth_element(times.begin(), times.begin() + steps / 2, times.begin() + steps);
  return times[steps / 2];
}

StepClock::Kind StepClock::kind_of(const ParsedRecord& record) const {
  if (record.role == Role::kCall) return Kind::kCall;
  if (!glob_.empty()) {
    const bool fits =
        matches_glob(glob_, record.name) || matches_glob(glob_, without_number(record.name));
    return fits ? Kind::kNamedByUser : Kind::kNone;
  }
  if (record.role == Role::kMark) return Kind::kNone;
  return is_named_as_step(record.name) ? Kind::kNamedLikeStep : Kind::kRange;
}

// When there are too many, all but the chosen one start afresh.
StepClock::Marker* StepClock::find_marker(const ParsedRecord& record) {
  constexpr std::hash<std::string_view> kHash;
  uint64_t key = record.stack_ids[0];
  if (record.role != Role::kCall) {
    if (glob_.empty() && is_range_of_a_library(record.name)) return nullptr;
    if (!glob_.empty() && kind_of(record) == Kind::kNone) return nullptr;
    key = kHash(glob_.empty() ? without_number(record.name) : glob_);
  } else if (!glob_.empty()) {
    return nullptr;
  } else if (key == 0 || is_wait(record.name)) {
    key = kHash(record.name);
  }
  if (markers_.size() >= kMaxMarkers)
    std::erase_if(markers_, [&](const auto& entry) { return &entry.second != chosen_; });
  const auto [entry, is_new] = markers_.try_emplace(key);
  if (is_new) entry->second.kind = kind_of(record);
  return &entry->second;
}

// Until the real step has repeated, the chosen call may be one of a layer. The time from the last
// layer to the first is no slow step, and shows in that it has other calls.
bool StepClock::ends_step(const Marker& marker) const {
  constexpr uint64_t kMostLayers = 128;
  if (&marker != chosen_ || marker.periods < kFewestSteps || marker.last_time == 0) return false;
  return marker.kind != Kind::kCall || marker.is_steady_at(position_) ||
         marker.steady_in_a_row > kMostLayers;
}

std::optional<Step> StepClock::add(const ParsedRecord& record) {
  if (record.role == Role::kCall) ++position_;
  Marker* marker = find_marker(record);
  if (marker == nullptr) return std::nullopt;
  if (record.role == Role::kRangeEnd) marker->inside_ns += record.end - record.start;
  if (record.role == Role::kRangeEnd || record.start <= marker->last_time) return std::nullopt;

  std::optional<Step> step;
  if (ends_step(*marker)) {
    step = {.start = marker->last_time,
            .ns = record.start - marker->last_time,
            .median_ns = marker->median_ns(SIZE_MAX)};
  }
  marker->add(record.start, position_);
  if (record.start > chosen_at_ + kChoiceIntervalNs || marker->periods == kFewestSteps) {
    chosen_at_ = record.start;
    choose_marker();
  }
  return step;
}

void StepClock::skip_step() {
  for (auto& [key, marker] : markers_) marker.last_time = 0;
}

// A guessed marker is given up when the program has moved on to another loop.
bool StepClock::is_candidate(const Marker& marker) const {
  if (marker.kind >= Kind::kNamedLikeStep) return marker.periods > 0;
  const bool is_current = position_ - marker.last_position <= 4 * marker.last_distance + 64;
  if (marker.kind == Kind::kNone || marker.periods < 3 || !is_current) return false;
  if (marker.kind == Kind::kRange)
    return 2 * marker.inside_ns >= marker.last_time - marker.first_time;
  return 4 * marker.steady_periods >= 3 * (marker.periods - 1);
}

void StepClock::choose_marker() {
  const auto rank_of = [](const Marker* marker) {
    const bool is_guess = marker->kind < Kind::kNamedLikeStep;
    return std::tuple(!is_guess || marker->periods >= kFewestSteps, marker->kind);
  };
  std::vector<const Marker*> best;
  for (const auto& [key, marker] : markers_) {
    if (!is_candidate(marker) || (!best.empty() && rank_of(&marker) < rank_of(best[0]))) continue;
    if (!best.empty() && rank_of(&marker) > rank_of(best[0])) best.clear();
    best.push_back(&marker);
  }
  if (best.empty()) return;
  // A call that is made only once in many steps, as for a log, is passed over.
  const size_t passed_over = best[0]->kind == Kind::kCall ? best.size() / 5 : 0;
  const auto choice = best.begin() + static_cast<ptrdiff_t>(passed_over);
  std::nth_element(best.begin(), choice, best.end(), [](const Marker* a, const Marker* b) {
    return std::tuple(a->inside_ns, a->last_distance) > std::tuple(b->inside_ns, b->last_distance);
  });
  // Each call of a step would serve, but a change from one to another could skip a slow step.
  const bool is_as_good = chosen_ != nullptr && chosen_->kind == Kind::kCall &&
                          std::ranges::count(best, chosen_) != 0 &&
                          chosen_->last_distance == (*choice)->last_distance;
  if (!is_as_good) chosen_ = *choice;
}

std::optional<StepTime> StepClock::recent_step(uint64_t start, uint64_t end) const {
  if (chosen_ == nullptr) return std::nullopt;
  const size_t known = std::min<size_t>(chosen_->periods, chosen_->latest_ns.size());
  size_t steps = 1;
  uint64_t total_ns = chosen_->period_ns(0);
  for (; steps < known && total_ns < end - start; ++steps) total_ns += chosen_->period_ns(steps);
  const StepTime step = {.ns = chosen_->median_ns(steps), .is_guess = chosen_->kind == Kind::kCall};

  // Calls that come in a burst, and so explain little of the time since, are no steps.
  const uint64_t elapsed_ns = total_ns + end - std::min(end, chosen_->last_time);
  if (step.is_guess && 10 * steps * step.ns < elapsed_ns) return std::nullopt;
  return step;
}

}  // namespace weave::flight
