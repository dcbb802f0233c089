#include "session/changes.h"

#include "emit/adapter_api.h"

namespace weave::session {

void Changes::emit(uint64_t key, State& state, uint64_t time, uint32_t flags, Records& out) const {
  const sources::Catalogue& catalogue = open_.source->catalogue();
  const sources::Counter& counter = *catalogue.find(static_cast<uint32_t>(key));
  weave_source_record& record = out.emplace_back();
  record.ts = state.sent = time;
  record.since = state.seen;
  record.value = state.value;
  record.device = static_cast<uint32_t>(key >> 32);
  record.exponent = int{counter.exponent};
  record.flags = flags | (counter.kind == sources::Kind::kGauge ? WEAVE_SAMPLE_GAUGE : 0) |
                 (catalogue.simulated ? WEAVE_SAMPLE_SIMULATED : 0) |
                 (catalogue.per_process ? WEAVE_SAMPLE_PROCESS : 0);
  set_text(record.source, catalogue.pmu.c_str());
  set_text(record.name, counter.name.c_str());
  set_text(record.unit, counter.unit.c_str());
  const auto alias = open_.aliases.find(record.device);
  set_text(record.instance, alias == open_.aliases.end()
                                ? state.instance.c_str()
                                : fmt::format("{} ({})", state.instance, alias->second).c_str());
}

void Changes::take_one(const sources::Reading& reading, Records& out) {
  const sources::Catalogue& catalogue = open_.source->catalogue();
  const std::string_view instance =
      catalogue.devices.empty() ? reading.instance : catalogue.devices[reading.of.device];
  const uint64_t key = uint64_t{reading.of.device} << 32 | reading.of.id;
  const auto [entry, is_new] = states_.try_emplace(key);
  State& state = entry->second;
  if (std::exchange(state.round, round_) != round_) ++in_round_;

  const bool renamed = state.instance != instance;
  if (is_new || renamed) {
    state.instance = instance;
    if (!state.wanted && (state.wanted = open_.wants(*catalogue.find(reading.of.id), instance)))
      ++series_;
  }
  if (!state.wanted) return;

  if (!reading.value) {
    if (!state.failed) emit(key, state, reading.time, WEAVE_SAMPLE_FAILED, out);
    state.failed = true;
    state.running = false;
    return;
  }
  if (!state.running || *reading.value != state.value || renamed) {
    const bool reset = state.running && *reading.value < state.value &&
                       catalogue.find(reading.of.id)->kind == sources::Kind::kCounter;
    state.value = *reading.value;
    emit(key, state, reading.time,
         (!state.running || reset ? WEAVE_SAMPLE_BASELINE : 0) | (reset ? WEAVE_SAMPLE_RESET : 0),
         out);
  }
  state.seen = reading.time;
  state.running = true;
  state.failed = false;
}

// A last record tells how long the value held.
void Changes::end_missing(Records& out) {
  for (auto entry = states_.begin(); entry != states_.end();) {
    State& state = entry->second;
    if (state.round == round_) {
      ++entry;
      continue;
    }
    if (state.running && state.seen > state.sent) emit(entry->first, state, state.seen, 0, out);
    entry = states_.erase(entry);
  }
}

void Changes::take(std::span<const sources::Reading> readings, Records& out) {
  ++round_;
  in_round_ = 0;
  const bool has_births = open_.source->catalogue().per_process && from_ != UINT64_MAX;
  for (const sources::Reading& reading : readings) {
    if (reading.time >= from_) {
      take_one(reading, out);
    } else if (has_births) {
      // /proc rounds a birth down to a tick, and without its zero the first reading would be lost.
      sources::Reading birth = reading;
      birth.time = from_;
      take_one(birth, out);
    }
  }
  // A source with fixed devices may buffer, and have nothing new.
  if (in_round_ < states_.size() && open_.source->catalogue().devices.empty()) end_missing(out);
}

void Changes::fail(uint64_t time, Records& out) {
  for (auto& [key, state] : states_) {
    if (state.running) emit(key, state, time, WEAVE_SAMPLE_FAILED, out);
    state.failed = state.failed || state.running;
    state.running = false;
  }
}

void Changes::restart(uint64_t time, Records& out) {
  ++round_;
  end_missing(out);
  from_ = time;
}

}  // namespace weave::session
