/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The interface of /dev/amdgpu_pmu_trace, through which a program emits records.
 * The module turns each record into a tracepoint. weave_schema.h defines the
 * records, and the streams that carry them.
 *
 * Requests 1 to 6 are version 1 of AMD's interface. AMD's emitter refuses to work
 * with any other version, so the version stays at 1 and additions are new
 * requests. Every request returns 0 on success, whether or not anyone listens.
 */
#ifndef _UAPI_WEAVE_EMIT_H
#define _UAPI_WEAVE_EMIT_H

#include <linux/ioctl.h>
#include <linux/types.h>

#include "weave_schema.h"

#define WEAVE_EMIT_DEVICE	"amdgpu_pmu_trace"
#define WEAVE_BATCH_MAX		4096
#define WEAVE_V1_VERSION	1

/* In version 1, one run of a GPU kernel. */
struct weave_v1_dispatch {
	__u64 dispatch_id;
	__u64 correlation_id;
	__u64 kernel_id;
	__u64 start_ts;
	__u64 end_ts;
	__u32 agent_id;
	__u32 queue_id;
	__u32 grid_x;
	__u32 grid_y;
	__u32 grid_z;
	__u32 workgroup_size;	/* x in bits 0-9, y in 10-19, z in 20-31 */
};

/* In version 1, one call to the HSA or HIP API. */
struct weave_v1_api {
	__u32 kind;
	__u32 operation;
	__u64 correlation_id;
	__u64 start_ts;
	__u64 end_ts;
	__u32 thread_id;
	__u32 padding;
	char operation_name[64];
};

/* Any number of records that all belong to one stream. */
struct weave_batch {
	__u32 stream;		/* enum weave_stream; 0 to 2 in version 1 */
	__u32 count;		/* at most WEAVE_BATCH_MAX */
	__u64 records;		/* address of an array of the stream's records */
};

/*
 * The contents of the device's first page, which can be mapped read-only. A stream
 * has a listener while its tracepoint is enabled. When arrivals changes, a program
 * should send its kernel names and devices again, as the new listener missed them.
 * The kernel tells us only of a tracepoint's first listener. For the sake of later
 * ones, a program should also send them again from time to time.
 */
struct weave_listeners {
	__u32 mask;		/* bit n is set if stream n has a listener */
	__u32 arrivals;		/* grows whenever a bit of mask is set */
};

#define WEAVE_IOC_V1_DISPATCH	_IOW('G', 1, struct weave_v1_dispatch)
#define WEAVE_IOC_V1_HSA_API	_IOW('G', 2, struct weave_v1_api)
#define WEAVE_IOC_V1_HIP_API	_IOW('G', 3, struct weave_v1_api)
#define WEAVE_IOC_V1_BATCH	_IOW('G', 4, struct weave_batch)
#define WEAVE_IOC_V1_ENABLED	_IOR('G', 5, __u32)
#define WEAVE_IOC_V1_VERSION	_IOR('G', 6, __u32)

/*
 * Emits a batch of any stream's struct weave_<name>_record. Its number leaves
 * room for AMD to add requests.
 */
#define WEAVE_IOC_EMIT		_IOW('G', 0x40, struct weave_batch)

#endif /* _UAPI_WEAVE_EMIT_H */
