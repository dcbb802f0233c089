/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The files that describe a PMU to perf, under /sys/bus/event_source/devices/. */
#ifndef WEAVE_SYSFS_H
#define WEAVE_SYSFS_H

#include "pmu.h"

extern const struct attribute_group *weave_sysfs_groups[];

int weave_sysfs_update(struct weave_pmu *wp);

#endif /* WEAVE_SYSFS_H */
