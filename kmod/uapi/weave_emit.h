/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * /dev/amdgpu_pmu_trace: where programs emit records.
 *
 * Requests 1 to 6 are version 1 of AMD's interface. Its emitter insists on
 * version 1, so additions are new requests and the version stays.
 * Every request returns 0 on success, also when nobody listens.
 */
#ifndef _UAPI_WEAVE_EMIT_H
#define _UAPI_WEAVE_EMIT_H

#include <linux/ioctl.h>
#include <linux/types.h>

#include "weave_schema.h"

#define WEAVE_EMIT_DEVICE	"amdgpu_pmu_trace"
#define WEAVE_BATCH_MAX		4096
#define WEAVE_V1_VERSION	1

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

struct weave_batch {
	__u32 stream;		/* enum weave_stream; 0 to 2 in version 1 */
	__u32 count;		/* at most WEAVE_BATCH_MAX */
	__u64 records;		/* address of an array of the stream's records */
};

/* What mmap() of the first page shows, read-only. */
struct weave_listeners {
	__u32 mask;		/* bit per stream that someone has open */
	__u32 arrivals;		/* changes when a listener arrives */
};

#define WEAVE_IOC_V1_DISPATCH	_IOW('G', 1, struct weave_v1_dispatch)
#define WEAVE_IOC_V1_HSA_API	_IOW('G', 2, struct weave_v1_api)
#define WEAVE_IOC_V1_HIP_API	_IOW('G', 3, struct weave_v1_api)
#define WEAVE_IOC_V1_BATCH	_IOW('G', 4, struct weave_batch)
#define WEAVE_IOC_V1_ENABLED	_IOR('G', 5, __u32)
#define WEAVE_IOC_V1_VERSION	_IOR('G', 6, __u32)

/* Emits struct weave_*_record of any stream. Numbered clear of AMD's range. */
#define WEAVE_IOC_EMIT		_IOW('G', 0x40, struct weave_batch)

#endif /* _UAPI_WEAVE_EMIT_H */
