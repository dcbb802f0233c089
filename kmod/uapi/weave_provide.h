/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The interface of /dev/weave_pmu, through which a process, called the provider,
 * declares a PMU and feeds it with readings. One open file serves one PMU:
 *
 *   1. WEAVE_IOC_DECLARE names the PMU, its devices and its counters, once.
 *   2. poll() reports POLLIN when perf events have been opened or closed.
 *   3. WEAVE_IOC_WANTED then fetches the set of counters that are open.
 *   4. WEAVE_IOC_PUSH sends readings of those, as often as the provider likes.
 *
 * A device is one of the things that the PMU measures, such as one GPU of several.
 * An event selects a counter with config, a part of each device with config1, and
 * a set of devices with config2.
 *
 * Strings end with a NUL. Unless noted, a name starts with a letter and has only
 * letters, digits and '_'. Reserved fields must be 0.
 */
#ifndef _UAPI_WEAVE_PROVIDE_H
#define _UAPI_WEAVE_PROVIDE_H

#include <linux/ioctl.h>
#include <linux/types.h>

#include "weave_schema.h"

#define WEAVE_PROVIDE_DEVICE	"weave_pmu"

#define WEAVE_MAX_PMUS		16
#define WEAVE_MAX_COUNTERS	4096	/* per PMU */
#define WEAVE_MAX_DEVICES	64
#define WEAVE_MAX_TERMS		8
#define WEAVE_MAX_BLOCKS	32
#define WEAVE_MAX_WANTED	256	/* distinct (counter, config1) open per PMU */
#define WEAVE_MAX_READINGS	4096	/* per push */

/* A term is a named bit field of config1. It gets a file in the PMU's format/ directory. */
struct weave_term_decl {
	char name[16];
	__u8 shift;		/* the number of its lowest bit */
	__u8 bits;		/* its width, 1 to 16 */
};

/* A counter gets a file in the PMU's events/ directory. */
struct weave_counter_decl {
	__u32 id;		/* the event's config */
	__u8 kind;		/* enum weave_counter_kind */
	__u8 block;		/* index into weave_pmu_decl.block_slots */
	__s8 exponent;		/* one count is 10^exponent units; -18 to 18 */
	__u8 reserved;
	__u16 term_max[WEAVE_MAX_TERMS];	/* the largest value of each term */
	char name[64];
	char unit[16];		/* any printable ASCII; may be empty */
	__u64 devices;		/* mask of the devices that have it; 0 means all */
};

struct weave_device_decl {
	char name[32];		/* any printable ASCII */
};

/* In weave_pmu_decl.flags: the values do not come from real hardware. */
#define WEAVE_PMU_SIMULATED	0x1

/*
 * Hardware can often count only so many counters of one block at once.
 * block_slots has that limit for each block, or 0 if there is none. An event
 * that would exceed it fails to open.
 */
struct weave_pmu_decl {
	char name[32];		/* amdgpu_pmu, nvgpu_pmu or weave_* */
	char device_term[16];	/* the name of config2 in format/, such as "gpus" */
	__u32 flags;
	__u32 timeout_ms;	/* a gap begins after this long with no reading; 100 to 60000 */
	__u32 nr_devices;
	__u32 nr_counters;
	__u32 nr_terms;
	__u32 reserved;
	__u64 devices;		/* address of struct weave_device_decl[] */
	__u64 counters;		/* address of struct weave_counter_decl[] */
	struct weave_term_decl terms[WEAVE_MAX_TERMS];
	__u8 block_slots[WEAVE_MAX_BLOCKS];
};

/* A counter that perf events have open, and that the provider should read. */
struct weave_wanted {
	__u32 id;
	__u32 reserved;
	__u64 config1;
	__u64 devices;		/* mask of the devices to read it on */
};

struct weave_wanted_set {
	__u32 count;
	__u32 reserved;
	struct weave_wanted wanted[WEAVE_MAX_WANTED];
};

/* In weave_reading.flags: the counter could not be read, so a gap begins. */
#define WEAVE_READING_FAILED	0x1

/* The value of one wanted counter on one device. */
struct weave_reading {
	__u64 time;		/* CLOCK_BOOTTIME ns */
	__u64 value;		/* a counter's running total, or a gauge's level */
	__u64 config1;
	__u32 id;
	__u16 device;
	__u16 flags;
};

struct weave_push {
	__u32 count;
	__u32 reserved;
	__u64 readings;		/* address of struct weave_reading[] */
};

#define WEAVE_IOC_DECLARE	_IOW('G', 0x50, struct weave_pmu_decl)
#define WEAVE_IOC_WANTED	_IOR('G', 0x51, struct weave_wanted_set)
#define WEAVE_IOC_PUSH		_IOW('G', 0x52, struct weave_push)

#endif /* _UAPI_WEAVE_PROVIDE_H */
