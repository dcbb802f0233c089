// weave.h
#include <atomic>
#include <cerrno>
#include <cmath>

#include "emit/adapter_api.h"
#include "emit/session.h"
#include "emit/weave.h"

#undef weave_range_begin
#undef weave_range_end

namespace {

using weave::listening;
using weave::now_ns;
using weave::set_text;
using weave::stream_bit;

constexpr uint32_t kRangeStreams =
    stream_bit(WEAVE_STREAM_RANGE_BEGIN) | stream_bit(WEAVE_STREAM_RANGE_END);

std::atomic<uint64_t> last_range_id{0};

struct Decimal {
  int64_t digits;
  int32_t exponent;
};

// The kernel cannot print a double, so levels travel as decimals.
Decimal to_decimal(double level) {
  if (level == 0) return {0, 0};
  long double rest = level < 0 ? -level : level;
  int32_t exponent = 0;
  for (; rest >= 1e15L; ++exponent) rest /= 10;
  for (; rest < 1e14L; --exponent) rest *= 10;
  auto digits = static_cast<int64_t>(rest);
  if (rest - digits >= 0.5L) ++digits;
  for (; exponent < 0 && digits % 10 == 0; digits /= 10) ++exponent;
  return {level < 0 ? -digits : digits, exponent};
}

void emit_counter(const char* name, weave_counter_kind kind, Decimal value, const char* unit) {
  weave_counter_record record{};
  record.ts = now_ns();
  record.value = value.digits;
  record.exponent = value.exponent;
  record.kind = kind;
  set_text(record.name, name);
  set_text(record.unit, unit);
  weave_emit(WEAVE_STREAM_COUNTER, &record, 1);
}

std::atomic<void (*)()> flush_hooks[4];

int switch_recording(weave::emit::Request request) {
  if (!weave::emit::has_session()) return ENOTCONN;
  const int saved = errno;
  for (const auto& hook : flush_hooks) {
    if (const auto flush = hook.load()) flush();
  }
  const int error = weave::emit::ask_session(request);
  errno = saved;
  return error;
}

}  // namespace

void weave_on_flush(void (*flush)()) {
  for (auto& hook : flush_hooks) {
    void (*none)() = nullptr;
    if (hook.compare_exchange_strong(none, flush)) return;
  }
}

int weave_start(void) { return switch_recording(weave::emit::Request::kStart); }
int weave_stop(void) { return switch_recording(weave::emit::Request::kStop); }

weave_range weave_range_begin(const char* name) {
  if ((weave_listening() & kRangeStreams) == 0) return {};
  weave_range_record record{};
  record.range_id = ++last_range_id;
  record.ts = now_ns();
  set_text(record.name, name);
  weave_emit(WEAVE_STREAM_RANGE_BEGIN, &record, 1);
  return {.id = record.range_id, .start = record.ts, .name = name};
}

void weave_range_end(weave_range* range) {
  if (range == nullptr || range->id == 0) return;
  weave_range_end_record record{};
  record.range_id = range->id;
  record.start_ts = range->start;
  record.end_ts = now_ns();
  set_text(record.name, range->name);
  weave_emit(WEAVE_STREAM_RANGE_END, &record, 1);
  range->id = 0;
}

void weave_mark(const char* name) {
  if (!listening(WEAVE_STREAM_MARK)) return;
  weave_mark_record record{};
  record.ts = now_ns();
  set_text(record.name, name);
  weave_emit(WEAVE_STREAM_MARK, &record, 1);
}

void weave_counter_add(const char* name, int64_t increase, const char* unit) {
  if (listening(WEAVE_STREAM_COUNTER)) emit_counter(name, WEAVE_KIND_COUNTER, {increase, 0}, unit);
}

void weave_gauge_set(const char* name, double level, const char* unit) {
  if (!listening(WEAVE_STREAM_COUNTER)) return;
  if (std::isfinite(level)) {
    emit_counter(name, WEAVE_KIND_GAUGE, to_decimal(level), unit);
    return;
  }
  weave_dropped_record record{};
  record.count = 1;
  set_text(record.stream, name);
  set_text(record.cause, "the level was not a finite number");
  weave_emit(WEAVE_STREAM_DROPPED, &record, 1);
}

int weave_recording(void) {
  constexpr uint32_t kUserStreams =
      kRangeStreams | stream_bit(WEAVE_STREAM_MARK) | stream_bit(WEAVE_STREAM_COUNTER);
  return (weave_listening() & kUserStreams) != 0 ? 1 : 0;
}
