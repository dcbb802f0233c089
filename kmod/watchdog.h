/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The delayed work that notices gaps in the readings and acts on them. */
#ifndef WEAVE_WATCHDOG_H
#define WEAVE_WATCHDOG_H

#include "pmu.h"

void weave_watchdog_init(struct weave_pmu *wp);
void weave_watchdog_exit(struct weave_pmu *wp);

#endif /* WEAVE_WATCHDOG_H */
