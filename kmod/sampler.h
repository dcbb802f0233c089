/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The timer that produces the samples of a sampling event. */
#ifndef WEAVE_SAMPLER_H
#define WEAVE_SAMPLER_H

#include <linux/hrtimer.h>
#include <linux/perf_event.h>

#include "channel.h"

/**
 * struct weave_sampler - the sampling state of one event
 * @event: the perf event
 * @sub: what the event counts
 * @home_cpu: the CPU that the event was opened on. Hotplug may move the event
 *            away, but its ring buffer still belongs to this CPU.
 * @freq_mode: the event was opened with a frequency, and not with a period
 * @interval: the time between two runs of @timer
 * @timer: runs while the event is scheduled in
 * @event_list: the list that perf_tp_event() is given. It holds only @event.
 * @backlog: counts that were taken from the channel, but not yet given to the core
 * @leftover_periods: the whole periods that were still in @backlog when the
 *                    timer last found new counts
 *
 * There is no lock. Once set up, a sampler is used only on its event's CPU,
 * with interrupts off.
 */
struct weave_sampler {
	struct perf_event *event;
	const struct weave_subscription *sub;
	int home_cpu;
	bool freq_mode;
	ktime_t interval;
	struct hrtimer timer;
	struct hlist_head event_list;
	u64 backlog;
	u64 leftover_periods;
};

void weave_sampler_init(struct weave_sampler *sampler, struct perf_event *event,
			const struct weave_subscription *sub);
void weave_sampler_start_period(struct weave_sampler *sampler);
void weave_sampler_save_delta(struct weave_sampler *sampler);
void weave_sampler_start_timer(struct weave_sampler *sampler);
void weave_sampler_cancel_timer(struct weave_sampler *sampler);

#endif /* WEAVE_SAMPLER_H */
