// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Notices that readings have stopped, and has the perf core reschedule the events. */
#include "pmu.h"

/*
 * When add() refuses one event, the core multiplexes all others. Counts are
 * then scaled and marked, but a recording would lose samples silently.
 */
static bool weave_watchdog_may_refuse(struct weave_pmu *wp)
{
	struct weave_channel *channel;

	list_for_each_entry(channel, &wp->channels, node)
		if (wp->nr_recorded && channel->gaps != channel->wanted)
			return false;
	return true;
}

void weave_watchdog_work(struct work_struct *work)
{
	struct weave_pmu *wp = container_of(to_delayed_work(work), struct weave_pmu, watch);
	struct weave_channel *channel;
	bool may_refuse, reschedule;
	u64 gaps = 0;

	mutex_lock(&wp->lock);
	weave_channel_check_timeouts(wp);
	list_for_each_entry(channel, &wp->channels, node)
		gaps |= channel->gaps;
	may_refuse = weave_watchdog_may_refuse(wp);
	reschedule = wp->nr_channels && (wp->gaps_changed || (gaps && may_refuse != wp->may_refuse));
	WRITE_ONCE(wp->may_refuse, may_refuse);
	wp->gaps_changed = false;
	if (wp->nr_channels)
		queue_delayed_work(system_long_wq, &wp->watch, WEAVE_WATCH_INTERVAL);
	mutex_unlock(&wp->lock);

	if (reschedule)
		weave_event_reschedule(wp);
}
