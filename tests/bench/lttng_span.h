// An LTTng-UST event with the fields of our API record.
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER bench
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "bench/lttng_span.h"

#if !defined(BENCH_LTTNG_SPAN_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define BENCH_LTTNG_SPAN_H

#include <lttng/tracepoint.h>

// clang-format off
LTTNG_UST_TRACEPOINT_EVENT(bench, span, LTTNG_UST_TP_ARGS(const weave_api_record*, r),
  LTTNG_UST_TP_FIELDS(
    lttng_ust_field_integer(uint32_t, kind, r->kind)
    lttng_ust_field_integer(uint32_t, operation, r->operation)
    lttng_ust_field_integer(uint64_t, correlation_id, r->correlation_id)
    lttng_ust_field_integer(uint64_t, start_ts, r->start_ts)
    lttng_ust_field_integer(uint64_t, end_ts, r->end_ts)
    lttng_ust_field_integer(uint32_t, thread_id, r->thread_id)
    lttng_ust_field_string(operation_name, r->operation_name)
    lttng_ust_field_integer(uint32_t, flags, r->flags)))
// clang-format on

#endif

#include <lttng/tracepoint-event.h>
