/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The records that programs emit. Each is defined once, as a list of fields,
 * from which its ioctl struct and its tracepoint are both generated:
 *
 *   NUM(type, name)   an integer
 *   TIME(name)        CLOCK_BOOTTIME ns, or 0 for unknown
 *   TEXT(name, size)  a string; size includes the NUL
 *
 * A list is a macro that takes those three macros as its arguments, so each user
 * of the list decides what a field expands to.
 *
 * Every tracepoint also has emit_ts, which is CLOCK_BOOTTIME when it fired.
 * Released layouts never change: a new field needs a new record type.
 */
#ifndef _UAPI_WEAVE_SCHEMA_H
#define _UAPI_WEAVE_SCHEMA_H

#include <linux/types.h>

/* The most bytes of a GPU kernel's name that fit in one record, and in the whole name. */
#define WEAVE_NAME_CHUNK	1023
#define WEAVE_NAME_MAX		65536

/* The most frames of a call stack that fit in one record, and in the whole stack. */
#define WEAVE_STACK_CHUNK	60
#define WEAVE_STACK_MAX		1024

/*
 * One run of a GPU kernel. correlation_id ties it to the API call that launched
 * it, and kernel_id to its full name. The grid is measured in work-items, not in
 * workgroups. The fields up to workgroup_size are those of AMD's interface.
 */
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

/* One API call. The fields up to operation_name are those of AMD's interface. */
#define WEAVE_API_FIELDS(NUM, TIME, TEXT)	\
	NUM(__u32, kind)			\
	NUM(__u32, operation)			\
	NUM(__u64, correlation_id)		\
	TIME(start_ts)				\
	TIME(end_ts)				\
	NUM(__u32, thread_id)			\
	TEXT(operation_name, 64)		\
	NUM(__u32, flags)

/* One copy or fill of memory. kind is an enum weave_copy_kind. */
#define WEAVE_COPY_FIELDS(NUM, TIME, TEXT)	\
	NUM(__u64, correlation_id)		\
	TIME(start_ts)				\
	TIME(end_ts)				\
	NUM(__u64, bytes)			\
	NUM(__u32, agent_id)			\
	NUM(__u32, queue_id)			\
	NUM(__u32, kind)			\
	NUM(__u32, flags)

/* One chunk of a GPU kernel's name. It starts at offset, in a name that is total bytes long. */
#define WEAVE_NAME_FIELDS(NUM, TIME, TEXT)	\
	NUM(__u64, kernel_id)			\
	NUM(__u32, offset)			\
	NUM(__u32, total)			\
	TEXT(text, WEAVE_NAME_CHUNK + 1)

/* Says which device the process means by agent_id. identity is a PCI address or a UUID. */
#define WEAVE_DEVICE_FIELDS(NUM, TIME, TEXT)	\
	NUM(__u32, agent_id)			\
	NUM(__u32, flags)			\
	TEXT(identity, 64)			\
	TEXT(name, 128)

/* The start of a range of time that the program has named. */
#define WEAVE_RANGE_FIELDS(NUM, TIME, TEXT)	\
	NUM(__u64, range_id)			\
	TIME(ts)				\
	TEXT(name, 256)

/* The end of a range. It repeats the start, in case that was not recorded. */
#define WEAVE_RANGE_END_FIELDS(NUM, TIME, TEXT)	\
	NUM(__u64, range_id)			\
	TIME(start_ts)				\
	TIME(end_ts)				\
	TEXT(name, 256)

/* An instant that the program has named. */
#define WEAVE_MARK_FIELDS(NUM, TIME, TEXT)	\
	TIME(ts)				\
	TEXT(name, 256)

/*
 * A counter of the program's own. The amount is value * 10^exponent. kind is an
 * enum weave_counter_kind, and says whether that is an increase or a level.
 */
#define WEAVE_COUNTER_FIELDS(NUM, TIME, TEXT)	\
	TIME(ts)				\
	NUM(__s64, value)			\
	NUM(__s32, exponent)			\
	NUM(__u32, kind)			\
	TEXT(name, 64)				\
	TEXT(instance, 32)			\
	TEXT(unit, 16)

/*
 * A reading that "perf weave record" took from one of its sources of counters.
 * The amount is value * 10^exponent, and is a running total or a level.
 *
 * A reading that equals the one before it is not sent. So since gives the time of
 * the previous reading, whether that was sent or not: the change happened between
 * since and ts.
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

/* The number of records of a stream that the emitter could not deliver, and why. */
#define WEAVE_DROPPED_FIELDS(NUM, TIME, TEXT)	\
	NUM(__u64, count)			\
	TEXT(stream, 32)			\
	TEXT(cause, 96)

/*
 * One chunk of a call stack, to which other records of the process refer by
 * stack_id. The stack has total frames, and the chunk starts at frame offset.
 * frames has their return addresses in hex, innermost first, separated by spaces.
 * The thread's Python frames follow its native ones; see WEAVE_FRAME_NAMED.
 */
#define WEAVE_STACK_FIELDS(NUM, TIME, TEXT)	\
	NUM(__u32, stack_id)			\
	NUM(__u32, offset)			\
	NUM(__u32, total)			\
	NUM(__u32, flags)			\
	TEXT(frames, 1024)

/*
 * Says what a process's stacks mean by frame_id. kind is an enum weave_frame_kind.
 * first_line is where the function starts. Either line is 0 if it is unknown.
 */
#define WEAVE_FRAME_FIELDS(NUM, TIME, TEXT)	\
	NUM(__u32, frame_id)			\
	NUM(__u32, kind)			\
	NUM(__u32, line)			\
	NUM(__u32, first_line)			\
	TEXT(function, 256)			\
	TEXT(file, 768)

/*
 * Says what a call waits for, or makes a queue wait for. kind is an enum
 * weave_sync_kind. The call has correlation_id, and ts is when it returned.
 *
 * The waiting work is the first that queue_id is given from that call on. The
 * awaited work is the last that awaited_queue_id was given up to the call
 * awaited_correlation_id. If a queue is WEAVE_NO_QUEUE, the work is instead that
 * of exactly the call named. event_id is the runtime's handle of the event, or 0.
 */
#define WEAVE_SYNC_FIELDS(NUM, TIME, TEXT)	\
	NUM(__u64, correlation_id)		\
	NUM(__u64, awaited_correlation_id)	\
	NUM(__u64, event_id)			\
	TIME(ts)				\
	NUM(__u32, agent_id)			\
	NUM(__u32, queue_id)			\
	NUM(__u32, awaited_agent_id)		\
	NUM(__u32, awaited_queue_id)		\
	NUM(__u32, kind)			\
	NUM(__u32, flags)

/*
 * A runtime allocated or freed memory. kind is an enum weave_memory_kind. A free
 * has 0 bytes if the runtime does not say, and matches its allocation by address.
 */
#define WEAVE_ALLOCATION_FIELDS(NUM, TIME, TEXT) \
	NUM(__u64, correlation_id)		\
	TIME(ts)				\
	NUM(__u64, address)			\
	NUM(__u64, bytes)			\
	NUM(__u32, agent_id)			\
	NUM(__u32, kind)			\
	NUM(__u32, flags)			\
	NUM(__u32, reserved)

/* Says which node of which graph a process's kernels and copies mean by node_ref. */
#define WEAVE_GRAPH_NODE_FIELDS(NUM, TIME, TEXT) \
	NUM(__u64, graph_id)			\
	NUM(__u64, node_id)			\
	NUM(__u32, node_ref)			\
	NUM(__u32, flags)

/*
 * The values that a library attached to the range that began at start_ts. fields
 * has them all, as "NAME=VALUE; ...". If they describe a collective, bytes and
 * communicator repeat its size and its communicator's id, and are otherwise 0.
 */
#define WEAVE_PAYLOAD_FIELDS(NUM, TIME, TEXT)	\
	NUM(__u64, range_id)			\
	TIME(start_ts)				\
	NUM(__u64, bytes)			\
	NUM(__u64, communicator)		\
	TEXT(fields, 256)

/* All types of record. RECORD(name, fields) gives struct weave_<name>_record. */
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
	RECORD(dropped, WEAVE_DROPPED_FIELDS)		\
	RECORD(stack, WEAVE_STACK_FIELDS)		\
	RECORD(sync, WEAVE_SYNC_FIELDS)			\
	RECORD(allocation, WEAVE_ALLOCATION_FIELDS)	\
	RECORD(graph_node, WEAVE_GRAPH_NODE_FIELDS)	\
	RECORD(payload, WEAVE_PAYLOAD_FIELDS)		\
	RECORD(frame, WEAVE_FRAME_FIELDS)

/*
 * All streams. A stream is a tracepoint that programs can fire.
 * STREAM(id, system, event, record) gives the stream WEAVE_STREAM_<id>, which is
 * the tracepoint <system>:<event> and carries a struct weave_<record>_record.
 *
 * The order is ABI, because it gives each stream its number and its bit in
 * weave_listeners.mask. Streams 0 to 2 are those of AMD's interface. An event's
 * name becomes part of C symbols, so it cannot be used in both systems.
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
	STREAM(SOURCE, weave, source_reading, source)			\
	STREAM(STACK, weave, call_stack, stack)				\
	STREAM(SYNC, weave, gpu_sync, sync)				\
	STREAM(ALLOCATION, weave, gpu_allocation, allocation)		\
	STREAM(GRAPH_NODE, weave, gpu_graph_node, graph_node)		\
	STREAM(PAYLOAD, weave, range_payload, payload)			\
	STREAM(FRAME, weave, stack_frame, frame)

#define WEAVE_STREAM_ENUM(id, system, event, record) WEAVE_STREAM_##id,
enum weave_stream {
	WEAVE_STREAMS(WEAVE_STREAM_ENUM)
	WEAVE_NR_STREAMS
};

/* i386 aligns a __u64 to 4 bytes. The attribute gives a record the same size there. */
#define WEAVE_STRUCT_NUM(type, name)	type name;
#define WEAVE_STRUCT_TIME(name)		__u64 name;
#define WEAVE_STRUCT_TEXT(name, size)	char name[size];
#define WEAVE_STRUCT(name, FIELDS)						\
	struct weave_##name##_record {						\
		FIELDS(WEAVE_STRUCT_NUM, WEAVE_STRUCT_TIME, WEAVE_STRUCT_TEXT)	\
	} __attribute__((aligned(8)));
WEAVE_RECORDS(WEAVE_STRUCT)

/*
 * The flags of an api record.
 *
 * BATCHED: the record came in a batch, perhaps from another thread. So the thread
 *          that made the call is thread_id, and not the one in perf's sample.
 * STACK:   the call gave the device work or took long, so its call chain is
 *          worth recording.
 * WAITS:   the work that the call gave the device waits for other work.
 *
 * With STACK, the bits from WEAVE_API_STACK_ID_SHIFT up may hold the stack_id of
 * the call's stack. They are 0 if the program did not unwind it.
 */
#define WEAVE_API_BATCHED	0x1
#define WEAVE_API_STACK		0x2
#define WEAVE_API_WAITS		0x4
#define WEAVE_API_FLAGS		0x7
#define WEAVE_API_STACK_ID_SHIFT 8

/*
 * The flags of a dispatch or a copy.
 *
 * GRAPH:    it is a node of a graph. The bits from WEAVE_WORK_NODE_SHIFT up may
 *           then hold its node_ref, and are 0 if the runtime gives no ids.
 * PAGEABLE: a copy whose host memory is pageable.
 * PINNED:   a copy whose host memory is pinned. With neither, that is unknown.
 */
#define WEAVE_WORK_GRAPH	0x1
#define WEAVE_WORK_PAGEABLE	0x2
#define WEAVE_WORK_PINNED	0x4
#define WEAVE_WORK_NODE_SHIFT	8

/*
 * The flag of a device record. It says that the bits from WEAVE_DEVICE_NUMBER_SHIFT
 * up hold the device's number on its machine, which agent_id need not be.
 */
#define WEAVE_DEVICE_NUMBERED	0x1
#define WEAVE_DEVICE_NUMBER_SHIFT 8

/*
 * The flags of sync, allocation and graph_node records.
 *
 * IDS_OF_AMD: its ids are those of the records on AMD's streams.
 * FREED:      an allocation record that tells of a free.
 */
#define WEAVE_IDS_OF_AMD	0x1
#define WEAVE_ALLOCATION_FREED	0x2

/* These stand in a record for a queue or a device that is unknown, or does not apply. */
#define WEAVE_NO_QUEUE		0xffffffff
#define WEAVE_NO_AGENT		0xffffffff

/* The flags of a stack record. TRUNCATED says that its outermost frames are missing. */
#define WEAVE_STACK_TRUNCATED	0x1
#define WEAVE_STACK_FLAGS	0x1

/*
 * A stack's frame with NAMED set is no address. Its low 32 bits are a frame_id.
 * ENTRY marks a Python function that was called from C, and so has a native frame
 * of the interpreter's loop to itself and to the functions that it calls.
 */
#define WEAVE_FRAME_NAMED	(1ULL << 62)
#define WEAVE_FRAME_ENTRY	(1ULL << 32)

enum weave_frame_kind {
	WEAVE_FRAME_PYTHON = 0,
	WEAVE_FRAME_KERNEL = 1,
	/* Not a function: it says that Python was collecting garbage. */
	WEAVE_FRAME_GC = 2,
};

/*
 * The kind of an api record on weave:api_call. On AMD's streams, kind is instead
 * the tracing kind of AMD's profiler SDK.
 */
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

/* Who waits for what. In the first three it is the calling thread, and queue_id is unused. */
enum weave_sync_kind {
	WEAVE_SYNC_HOST_FOR_EVENT = 0,
	WEAVE_SYNC_HOST_FOR_QUEUE = 1,
	WEAVE_SYNC_HOST_FOR_DEVICE = 2,
	WEAVE_SYNC_QUEUE_FOR_EVENT = 3,
	/* For what is not this process's GPU work: a host function, or another process. */
	WEAVE_SYNC_QUEUE_FOR_OUTSIDE = 4,
};

enum weave_memory_kind {
	WEAVE_MEMORY_DEVICE = 0,
	WEAVE_MEMORY_PINNED = 1,
	WEAVE_MEMORY_MANAGED = 2,
};

/* A counter adds up, like bytes sent. A gauge is a level, like a temperature. */
enum weave_counter_kind {
	WEAVE_KIND_COUNTER = 0,
	WEAVE_KIND_GAUGE = 1,
};

/* The flags of source_reading, and of counter_sample and pmu_sample, which the module fires. */
#define WEAVE_SAMPLE_BASELINE	0x1	/* the first reading, or the first after a gap */
#define WEAVE_SAMPLE_GAUGE	0x2	/* value is a level */
#define WEAVE_SAMPLE_SIMULATED	0x4
/* Only source_reading uses the next three. */
#define WEAVE_SAMPLE_FAILED	0x8	/* there is no value, and a gap began at since */
#define WEAVE_SAMPLE_RESET	0x10	/* a baseline, because the total ran backwards */
#define WEAVE_SAMPLE_PROCESS	0x20	/* device is a pid */
#define WEAVE_SAMPLE_FLAGS	0x3f

/*
 * The source under whose name "perf weave record" marks its pauses. It has one
 * gauge, "recording", which goes to 0 when a pause begins and to 1 when it ends.
 */
#define WEAVE_RECORDER_SOURCE	"recorder"

/* Why readings are missing: the cause field of counter_gap and pmu_gap. */
enum weave_gap_cause {
	WEAVE_GAP_EXITED = 1,	/* the provider closed its device */
	WEAVE_GAP_SILENT = 2,	/* it sent nothing for its timeout */
	WEAVE_GAP_FAILED = 3,	/* it could not take the reading */
	WEAVE_GAP_RESET = 4,	/* the value or its time ran backwards */
};

#endif /* _UAPI_WEAVE_SCHEMA_H */
