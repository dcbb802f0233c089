/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The tracepoints of the amdgpu_pmu system, for AMD's GPUs. Those that AMD's own
 * interface has keep its names. trace_classes.h has the fields and formats.
 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM amdgpu_pmu

#if !defined(WEAVE_TRACE_AMDGPU_PMU_H) || defined(TRACE_HEADER_MULTI_READ)
#define WEAVE_TRACE_AMDGPU_PMU_H

#include <linux/tracepoint.h>

#include "trace_classes.h"

WEAVE_STREAM_TRACEPOINT(kernel_dispatch, dispatch, WEAVE_DISPATCH_FIELDS);
WEAVE_STREAM_TRACEPOINT(hsa_api, api, WEAVE_API_FIELDS);
WEAVE_STREAM_TRACEPOINT(hip_api, api, WEAVE_API_FIELDS);
WEAVE_STREAM_TRACEPOINT(memory_copy, copy, WEAVE_COPY_FIELDS);
WEAVE_STREAM_TRACEPOINT(kernel_name, name, WEAVE_NAME_FIELDS);
WEAVE_STREAM_TRACEPOINT(agent_info, device, WEAVE_DEVICE_FIELDS);
WEAVE_STREAM_TRACEPOINT(emitter_drop, dropped, WEAVE_DROPPED_FIELDS);

/* channel.c fires these, for the PMU named amdgpu_pmu. */
WEAVE_TRACEPOINT(counter_sample, sample, WEAVE_SAMPLE_FIELDS, NULL, NULL);
WEAVE_TRACEPOINT(counter_gap, gap, WEAVE_GAP_FIELDS, NULL, NULL);

#endif /* WEAVE_TRACE_AMDGPU_PMU_H */

#undef TRACE_INCLUDE_PATH
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE trace_amdgpu_pmu
#include <trace/define_trace.h>
