/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Converts the timestamps that user space sends to the host's clock. */
#ifndef WEAVE_TIMENS_H
#define WEAVE_TIMENS_H

#include <linux/time_namespace.h>

/*
 * A process in a time namespace reads CLOCK_BOOTTIME with an offset added.
 * This takes the calling process's offset off again, so that the timestamps of
 * all processes can be compared. A time of 0 means "unknown", and stays 0.
 */
static inline u64 weave_host_time(u64 time)
{
	struct timespec64 offset = {};

	timens_add_boottime(&offset);
	return time ? time - timespec64_to_ns(&offset) : 0;
}

#endif /* WEAVE_TIMENS_H */
