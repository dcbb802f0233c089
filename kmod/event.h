/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The struct pmu callbacks, through which the perf core drives our events. */
#ifndef WEAVE_EVENT_H
#define WEAVE_EVENT_H

#include "pmu.h"

void weave_event_set_callbacks(struct pmu *pmu);
void weave_event_reschedule_all(struct weave_pmu *wp);

#endif /* WEAVE_EVENT_H */
