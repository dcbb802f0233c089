// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Makes gaps in a provider's readings visible to stock perf.
 *
 * A gap is presented as multiplexing: pmu::add() refuses a counting event
 * whose readings have stopped, so the event's running time stands still. perf
 * stat then prints "not counted" or a percentage, instead of a false zero.
 *
 * The perf core calls add() only when it schedules events in, which it has no
 * reason to do when a gap begins or ends. So each PMU has a delayed work that
 * makes it do so. The work runs shortly after channel.c has seen such a change,
 * and also at regular intervals, to notice a provider that has gone silent.
 */
#include "channel.h"
#include "event.h"
#include "watchdog.h"

static bool weave_watchdog_any_gap(struct weave_pmu *wp)
{
	struct weave_channel *channel;

	list_for_each_entry(channel, &wp->channels, node)
		if (channel->gap_devices)
			return true;
	return false;
}

/*
 * When add() refuses one event, the core concludes that the PMU is full, and
 * multiplexes all its other events too. That does a counting event little harm,
 * since perf scales the count and says so. But a sampling event would lose
 * samples with nothing to show for it.
 *
 * So add() may refuse events only if nothing is being sampled, or if all
 * readings have stopped and there are no samples to lose.
 */
static bool weave_watchdog_may_refuse_add(struct weave_pmu *wp)
{
	struct weave_channel *channel;

	if (!wp->nr_sampled_events)
		return true;
	list_for_each_entry(channel, &wp->channels, node)
		if (channel->gap_devices != channel->wanted_devices)
			return false;
	return true;
}

/* Returns whether add() might now answer differently for some event. */
static bool weave_watchdog_needs_reschedule(struct weave_pmu *wp, bool may_refuse_add)
{
	if (!wp->nr_channels)
		return false;
	if (wp->gaps_changed)
		return true;
	return may_refuse_add != wp->may_refuse_add && weave_watchdog_any_gap(wp);
}

static void weave_watchdog_work(struct work_struct *work)
{
	struct weave_pmu *wp = container_of(to_delayed_work(work), struct weave_pmu, watchdog);
	bool may_refuse_add, reschedule;

	mutex_lock(&wp->lock);
	weave_channel_check_timeouts(wp);
	may_refuse_add = weave_watchdog_may_refuse_add(wp);
	reschedule = weave_watchdog_needs_reschedule(wp, may_refuse_add);
	WRITE_ONCE(wp->may_refuse_add, may_refuse_add);
	wp->gaps_changed = false;
	if (wp->nr_channels)
		queue_delayed_work(system_long_wq, &wp->watchdog, WEAVE_WATCHDOG_INTERVAL);
	mutex_unlock(&wp->lock);

	/* This takes the core's ctx->mutex, which must not be taken under wp->lock. */
	if (reschedule)
		weave_event_reschedule_all(wp);
}

/* The work is first queued when a channel is created. */
void weave_watchdog_init(struct weave_pmu *wp)
{
	INIT_DELAYED_WORK(&wp->watchdog, weave_watchdog_work);
}

void weave_watchdog_exit(struct weave_pmu *wp)
{
	cancel_delayed_work_sync(&wp->watchdog);
}
