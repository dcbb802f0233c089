/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The records that programs emit. Each is defined once, as a list of fields,
 * from which its ioctl struct and its tracepoint are both generated:
 *
 *   NUM(type, name)   an integer
 *   TIME(name)        CLOCK_BOOTTIME ns, or 0 for unknown
 *   TEXT(name, size)  a string; size includes the NUL
 *
 * Every tracepoint also has emit_ts, the same clock's reading at emit.
 * Released layouts never change: a new field needs a new record type.
 */
#ifndef _UAPI_WEAVE_SCHEMA_H
#define _UAPI_WEAVE_SCHEMA_H

#include <linux/types.h>

/* Bytes of text in one kernel_name record, and in a whole name. */
#define WEAVE_NAME_CHUNK	1023
#define WEAVE_NAME_MAX		65536

/* AMD's fields come first, up to workgroup_size. The grid is in work-items. */
#define WEAVE_DISPATCH_FIELDS(NUM, TIME, TEXT)	\
	NUM(__u64, dispatch_id)			\
	NUM(__u64, correlation_id)		\
	NUM(__u64, kernel_id)			\
	TIME(start_ts)				\
	TIME(end_ts)				\
	NUM(__u32, agent_id)			\
	NUM(__u32, queue_id)			\
	NUM(__u32, grid_x)			\
	NUM(__u32, grid_y)			\
	NUM(__u32, grid_z)			\
	NUM(__u32, workgroup_size)		\
	NUM(__u32, workgroup_x)			\
	NUM(__u32, workgroup_y)			\
	NUM(__u32, workgroup_z)			\
	NUM(__u32, flags)			\
	TEXT(short_name, 48)

/* AMD's fields come first, up to operation_name. */
#define WEAVE_API_FIELDS(NUM, TIME, TEXT)	\
	NUM(__u32, kind)			\
	NUM(__u32, operation)			\
	NUM(__u64, correlation_id)		\
	TIME(start_ts)				\
	TIME(end_ts)				\
	NUM(__u32, thread_id)			\
	TEXT(operation_name, 64)		\
	NUM(__u32, flags)

#define WEAVE_COPY_FIELDS(NUM, TIME, TEXT)	\
	NUM(__u64, correlation_id)		\
	TIME(start_ts)				\
	TIME(end_ts)				\
	NUM(__u64, bytes)			\
	NUM(__u32, agent_id)			\
	NUM(__u32, queue_id)			\
	NUM(__u32, kind)			\
	NUM(__u32, flags)

/* One piece of a name that is total bytes long. */
#define WEAVE_NAME_FIELDS(NUM, TIME, TEXT)	\
	NUM(__u64, kernel_id)			\
	NUM(__u32, offset)			\
	NUM(__u32, total)			\
	TEXT(text, WEAVE_NAME_CHUNK + 1)

/* What a process means by agent_id. identity is a PCI address or a UUID. */
#define WEAVE_DEVICE_FIELDS(NUM, TIME, TEXT)	\
	NUM(__u32, agent_id)			\
	NUM(__u32, flags)			\
	TEXT(identity, 64)			\
	TEXT(name, 128)

#define WEAVE_RANGE_FIELDS(NUM, TIME, TEXT)	\
	NUM(__u64, range_id)			\
	TIME(ts)				\
	TEXT(name, 256)

/* A range's end repeats its start, so it is whole without the begin record. */
#define WEAVE_RANGE_END_FIELDS(NUM, TIME, TEXT)	\
	NUM(__u64, range_id)			\
	TIME(start_ts)				\
	TIME(end_ts)				\
	TEXT(name, 256)

#define WEAVE_MARK_FIELDS(NUM, TIME, TEXT)	\
	TIME(ts)				\
	TEXT(name, 256)

/* An increase or a level of value * 10^exponent. */
#define WEAVE_COUNTER_FIELDS(NUM, TIME, TEXT)	\
	TIME(ts)				\
	NUM(__s64, value)			\
	NUM(__s32, exponent)			\
	NUM(__u32, kind)			\
	TEXT(name, 64)				\
	TEXT(instance, 32)			\
	TEXT(unit, 16)

/*
 * A reading of a source that "perf weave record" samples: a running total or a
 * level, of value * 10^exponent. Readings that equal the last are not sent;
 * since is the time of the latest such, or of the reading before this one.
 */
#define WEAVE_SOURCE_FIELDS(NUM, TIME, TEXT)	\
	TIME(ts)				\
	TIME(since)				\
	NUM(__u64, value)			\
	NUM(__u32, device)			\
	NUM(__s32, exponent)			\
	NUM(__u32, flags)			\
	TEXT(source, 32)			\
	TEXT(name, 96)				\
	TEXT(instance, 64)			\
	TEXT(unit, 16)

/* Records that the emitter knows it could not deliver. */
#define WEAVE_DROPPED_FIELDS(NUM, TIME, TEXT)	\
	NUM(__u64, count)			\
	TEXT(stream, 32)			\
	TEXT(cause, 96)

/* RECORD(struct weave_<name>_record, its fields) */
#define WEAVE_RECORDS(RECORD)				\
	RECORD(dispatch, WEAVE_DISPATCH_FIELDS)		\
	RECORD(api, WEAVE_API_FIELDS)			\
	RECORD(copy, WEAVE_COPY_FIELDS)			\
	RECORD(name, WEAVE_NAME_FIELDS)			\
	RECORD(device, WEAVE_DEVICE_FIELDS)		\
	RECORD(range, WEAVE_RANGE_FIELDS)		\
	RECORD(range_end, WEAVE_RANGE_END_FIELDS)	\
	RECORD(mark, WEAVE_MARK_FIELDS)			\
	RECORD(counter, WEAVE_COUNTER_FIELDS)		\
	RECORD(source, WEAVE_SOURCE_FIELDS)		\
	RECORD(dropped, WEAVE_DROPPED_FIELDS)

/*
 * STREAM(WEAVE_STREAM_<id>, system, event, record). The order is ABI: it gives
 * the stream's number and its bit in the listening mask. 0 to 2 are AMD's.
 * Tracepoints are C symbols, so no event name may repeat across systems.
 */
#define WEAVE_STREAMS(STREAM)						\
	STREAM(AMD_DISPATCH, amdgpu_pmu, kernel_dispatch, dispatch)	\
	STREAM(AMD_HSA_API, amdgpu_pmu, hsa_api, api)			\
	STREAM(AMD_HIP_API, amdgpu_pmu, hip_api, api)			\
	STREAM(AMD_COPY, amdgpu_pmu, memory_copy, copy)			\
	STREAM(AMD_NAME, amdgpu_pmu, kernel_name, name)			\
	STREAM(AMD_DEVICE, amdgpu_pmu, agent_info, device)		\
	STREAM(AMD_DROPPED, amdgpu_pmu, emitter_drop, dropped)		\
	STREAM(DISPATCH, weave, gpu_dispatch, dispatch)			\
	STREAM(API, weave, api_call, api)				\
	STREAM(COPY, weave, gpu_copy, copy)				\
	STREAM(NAME, weave, gpu_kernel_name, name)			\
	STREAM(DEVICE, weave, gpu_device, device)			\
	STREAM(DROPPED, weave, records_dropped, dropped)		\
	STREAM(RANGE_BEGIN, weave, range_begin, range)			\
	STREAM(RANGE_END, weave, range_end, range_end)			\
	STREAM(MARK, weave, user_mark, mark)				\
	STREAM(COUNTER, weave, user_counter, counter)			\
	STREAM(SOURCE, weave, source_reading, source)

#define WEAVE_STREAM_ENUM(id, system, event, record) WEAVE_STREAM_##id,
enum weave_stream {
	WEAVE_STREAMS(WEAVE_STREAM_ENUM)
	WEAVE_NR_STREAMS
};

#define WEAVE_STRUCT_NUM(type, name)	type name;
#define WEAVE_STRUCT_TIME(name)		__u64 name;
#define WEAVE_STRUCT_TEXT(name, size)	char name[size];
#define WEAVE_STRUCT(name, FIELDS)						\
	struct weave_##name##_record {						\
		FIELDS(WEAVE_STRUCT_NUM, WEAVE_STRUCT_TIME, WEAVE_STRUCT_TEXT)	\
	};
WEAVE_RECORDS(WEAVE_STRUCT)

/* api flags: the call came in a batch, so thread_id names its thread. */
#define WEAVE_API_BATCHED	0x1
/* It gave the device work or took long, so its call chain is worth recording. */
#define WEAVE_API_STACK		0x2
/* The work that it gave waits for other work. */
#define WEAVE_API_WAITS		0x4
#define WEAVE_API_FLAGS		0x7

/* api kind on weave:api. On AMD's streams it is the SDK's tracing kind. */
enum weave_runtime {
	WEAVE_RUNTIME_OPENCL = 1,
	WEAVE_RUNTIME_CUDA = 2,
	WEAVE_RUNTIME_CUDA_DRIVER = 3,
};

enum weave_copy_kind {
	WEAVE_COPY_OTHER = 0,
	WEAVE_COPY_TO_DEVICE = 1,
	WEAVE_COPY_TO_HOST = 2,
	WEAVE_COPY_ON_DEVICE = 3,
	WEAVE_COPY_FILL = 4,
};

enum weave_counter_kind {
	WEAVE_KIND_COUNTER = 0,
	WEAVE_KIND_GAUGE = 1,
};

/* Flags of counter_sample, which only the module fires, and of source_reading. */
#define WEAVE_SAMPLE_BASELINE	0x1	/* the first reading, or the first after a gap */
#define WEAVE_SAMPLE_GAUGE	0x2	/* value is a level */
#define WEAVE_SAMPLE_SIMULATED	0x4
/* source_reading alone: */
#define WEAVE_SAMPLE_FAILED	0x8	/* no value: a gap starts at since */
#define WEAVE_SAMPLE_RESET	0x10	/* a baseline, because the total ran backwards */
#define WEAVE_SAMPLE_PROCESS	0x20	/* device is a pid */
#define WEAVE_SAMPLE_FLAGS	0x3f

/* Its one gauge, "recording", is 0 from a pause on and 1 from its end. */
#define WEAVE_RECORDER_SOURCE	"recorder"

/* counter_gap cause */
enum weave_gap_cause {
	WEAVE_GAP_EXITED = 1,	/* the provider closed its device */
	WEAVE_GAP_SILENT = 2,	/* it sent nothing for its timeout */
	WEAVE_GAP_FAILED = 3,	/* it could not take the reading */
	WEAVE_GAP_RESET = 4,	/* the value or its time ran backwards */
};

#endif /* _UAPI_WEAVE_SCHEMA_H */
