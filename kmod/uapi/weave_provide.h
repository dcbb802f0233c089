/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * /dev/weave_pmu: where a provider declares a PMU and feeds it.
 *
 * One open file serves one PMU: DECLARE once, then poll() until the set of
 * wanted counters changes, fetch it with WANTED, and PUSH readings of them.
 * Names are of letters, digits and '_', NUL-terminated. Reserved fields are 0.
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

/* A named field of config1, as in format/. */
struct weave_term_decl {
	char name[16];
	__u8 shift;
	__u8 bits;		/* 1 to 16 */
};

struct weave_counter_decl {
	__u32 id;		/* the event's config */
	__u8 kind;		/* enum weave_counter_kind */
	__u8 block;		/* index into block_slots */
	__s8 exponent;		/* one count is 10^exponent units; -18 to 18 */
	__u8 reserved;
	__u16 term_max[WEAVE_MAX_TERMS];	/* the largest value of each term */
	char name[64];
	char unit[16];		/* any printable ASCII; may be empty */
	__u64 devices;		/* mask of those that have it; 0 is all */
};

struct weave_device_decl {
	char name[32];		/* any printable ASCII */
};

#define WEAVE_PMU_SIMULATED	0x1

struct weave_pmu_decl {
	char name[32];		/* amdgpu_pmu, nvgpu_pmu or weave_* */
	char device_term[16];	/* names config2, the mask of devices */
	__u32 flags;
	__u32 timeout_ms;	/* silence for this long is a gap; 100 to 60000 */
	__u32 nr_devices;
	__u32 nr_counters;
	__u32 nr_terms;
	__u32 reserved;
	__u64 devices;		/* address of struct weave_device_decl[] */
	__u64 counters;		/* address of struct weave_counter_decl[] */
	struct weave_term_decl terms[WEAVE_MAX_TERMS];
	__u8 block_slots[WEAVE_MAX_BLOCKS];	/* counters at once; 0 is no limit */
};

struct weave_wanted {
	__u32 id;
	__u32 reserved;
	__u64 config1;
	__u64 devices;		/* bit mask */
};

struct weave_wanted_set {
	__u32 count;
	__u32 reserved;
	struct weave_wanted wanted[WEAVE_MAX_WANTED];
};

#define WEAVE_READING_FAILED	0x1	/* no value: marks a gap */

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
