/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The module's two character devices. */
#ifndef WEAVE_DEVICES_H
#define WEAVE_DEVICES_H

#include <linux/miscdevice.h>
#include <linux/time_namespace.h>

extern struct miscdevice weave_emit_device;
extern struct miscdevice weave_provider_device;

/* Takes a BOOTTIME reading of the caller's out of its time namespace. 0 stays 0. */
static inline u64 weave_host_time(u64 time)
{
	return time ? time - timens_add_boottime_ns(0) : 0;
}

#endif /* WEAVE_DEVICES_H */
