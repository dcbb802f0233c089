// The public functions, which weave.h declares.
#include <atomic>
#include <cerrno>
#include <cmath>

#include "emit/adapter_api.h"
#include "emit/recorder_socket.h"
#include "emit/weave.h"

// weave.h redirects these two names to its inline wrappers, and we define the functions themselves.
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

// The number digits * 10^exponent.
struct Decimal {
  int64_t digits;
  int32_t exponent;
};

// The kernel cannot print a double, so a level is sent as a decimal. It is scaled until it has 15
// digits before the point, and rounded. Zeros that would stand after the point are then removed.
Decimal to_decimal(double level) {
  constexpr long double kSmallestOf15Digits = 1e14L;
  if (level == 0) return {.digits = 0, .exponent = 0};
  long double scaled = level < 0 ? -level : level;
  int32_t exponent = 0;
  for (; scaled >= 10 * kSmallestOf15Digits; ++exponent) scaled /= 10;
  for (; scaled < kSmallestOf15Digits; --exponent) scaled *= 10;
  auto digits = static_cast<int64_t>(scaled);
  if (scaled - digits >= 0.5L) ++digits;
  for (; exponent < 0 && digits % 10 == 0; digits /= 10) ++exponent;
  return {.digits = level < 0 ? -digits : digits, .exponent = exponent};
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

// Each adapter that is loaded takes one slot.
constexpr size_t kMaxFlushHooks = 4;
std::atomic<void (*)()> flush_hooks[kMaxFlushHooks];

int flush_and_ask(weave::emit::Request request) {
  if (!weave::emit::has_recorder()) return ENOTCONN;
  const int saved_errno = errno;
  for (const auto& hook : flush_hooks) {
    if (const auto flush = hook.load()) flush();
  }
  const int error = weave::emit::ask_recorder(request);
  errno = saved_errno;
  return error;
}

}  // namespace

void weave_on_flush(void (*flush)()) {
  for (auto& hook : flush_hooks) {
    void (*empty)() = nullptr;
    if (hook.compare_exchange_strong(empty, flush)) return;
  }
}

int weave_start(void) { return flush_and_ask(weave::emit::Request::kStart); }
int weave_stop(void) { return flush_and_ask(weave::emit::Request::kStop); }
int weave_dump(void) { return flush_and_ask(weave::emit::Request::kDump); }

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
  if (!listening(WEAVE_STREAM_COUNTER)) return;
  emit_counter(name, WEAVE_KIND_COUNTER, {.digits = increase, .exponent = 0}, unit);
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
