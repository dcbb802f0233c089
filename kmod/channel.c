// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Folds a provider's readings into totals that only grow, and marks the gaps.
 *
 * Events share a channel and keep their own baselines, so any number of users
 * can open a counter. Whatever a counter did during a gap is left out.
 */
#include <linux/math64.h>
#include <linux/slab.h>

#include "pmu.h"
#include "trace_amdgpu_pmu.h"
#include "trace_weave.h"

/*
 * perf stat scales a count by the time its event ran. Running on for a little
 * after the last reading keeps that estimate from overshooting.
 */
#define WEAVE_GAP_GRACE		msecs_to_jiffies(10)

static struct weave_channel *weave_channel_find(struct weave_pmu *wp, u32 id, u64 config1)
{
	struct weave_channel *channel;

	lockdep_assert_held(&wp->lock);
	list_for_each_entry(channel, &wp->channels, node)
		if (channel->counter->decl.id == id && channel->config1 == config1)
			return channel;
	return NULL;
}

/* Channels of one counter share its hardware slot. */
static bool weave_channel_has_slot(struct weave_pmu *wp, struct weave_counter *counter)
{
	unsigned int slots = wp->decl.block_slots[counter->decl.block];
	struct weave_channel *channel, *first;
	unsigned int used = 0;

	if (!slots)
		return true;
	list_for_each_entry(channel, &wp->channels, node) {
		if (channel->counter == counter)
			return true;
		if (channel->counter->decl.block != counter->decl.block)
			continue;
		list_for_each_entry(first, &wp->channels, node)
			if (first->counter == channel->counter)
				break;
		used += first == channel;
	}
	return used < slots;
}

static void weave_channel_notify(struct weave_pmu *wp)
{
	WRITE_ONCE(wp->wanted_changed, true);
	wake_up_interruptible(&wp->wait);
}

struct weave_channel *weave_channel_get(struct weave_pmu *wp, struct weave_counter *counter,
					u64 config1, u64 devices)
{
	struct weave_channel *channel = weave_channel_find(wp, counter->decl.id, config1);
	unsigned int device;

	if (!channel) {
		if (wp->nr_channels == WEAVE_MAX_WANTED || !weave_channel_has_slot(wp, counter))
			return ERR_PTR(-ENOSPC);
		channel = kzalloc(sizeof(*channel), GFP_KERNEL);
		if (!channel)
			return ERR_PTR(-ENOMEM);
		channel->counter = counter;
		channel->config1 = config1;
		list_add_tail(&channel->node, &wp->channels);
		wp->nr_channels++;
		queue_delayed_work(system_long_wq, &wp->watch, WEAVE_WATCH_INTERVAL);
	}

	for_each_weave_device(device, devices) {
		struct weave_tally *tally = &channel->tallies[device];

		if (tally->users++)
			continue;
		tally->has_baseline = false;
		tally->time = 0;
		tally->heard = jiffies;
		channel->wanted |= BIT_ULL(device);
	}
	weave_channel_notify(wp);
	return channel;
}

void weave_channel_put(struct weave_pmu *wp, struct weave_channel *channel, u64 devices)
{
	unsigned int device;

	lockdep_assert_held(&wp->lock);
	for_each_weave_device(device, devices)
		if (!--channel->tallies[device].users)
			channel->wanted &= ~BIT_ULL(device);
	WRITE_ONCE(channel->gaps, channel->gaps & channel->wanted);

	if (!channel->wanted) {
		list_del(&channel->node);
		wp->nr_channels--;
		kfree(channel);
	}
	weave_channel_notify(wp);
}

u64 weave_channel_total(const struct weave_channel *channel, u64 devices)
{
	unsigned int device;
	u64 total = 0;

	for_each_weave_device(device, devices)
		total += atomic64_read(&channel->tallies[device].total);
	return total;
}

static void weave_channel_set_gaps(struct weave_pmu *wp, struct weave_channel *channel, u64 gaps)
{
	if (gaps == channel->gaps)
		return;
	WRITE_ONCE(channel->gaps, gaps);
	if (!wp->gaps_changed)
		mod_delayed_work(system_long_wq, &wp->watch, WEAVE_GAP_GRACE);
	wp->gaps_changed = true;
}

static void weave_channel_trace_gap(struct weave_pmu *wp, struct weave_channel *channel,
				    unsigned int device, enum weave_gap_cause cause)
{
	struct weave_gap_record gap = {
		.counter_id = channel->counter->decl.id,
		.counter_name = channel->counter->decl.name,
		.ts = channel->tallies[device].time,
		.config1 = channel->config1,
		.device = device,
		.cause = cause,
		.pmu = wp->name,
		.instance = wp->devices[device].name,
	};

	if (wp->is_amdgpu)
		trace_counter_gap(&gap);
	else
		trace_pmu_gap(&gap);
}

static void weave_channel_open_gap(struct weave_pmu *wp, struct weave_channel *channel,
				   unsigned int device, enum weave_gap_cause cause)
{
	if (channel->gaps & BIT_ULL(device))
		return;
	channel->tallies[device].has_baseline = false;
	weave_channel_trace_gap(wp, channel, device, cause);
	weave_channel_set_gaps(wp, channel, channel->gaps | BIT_ULL(device));
}

/* level x seconds, split so that no product overflows before the result does */
static u64 weave_tally_integrate(struct weave_tally *tally, u64 level, u64 ns)
{
	u32 fraction, low;
	u64 seconds = div_u64_rem(ns, NSEC_PER_SEC, &fraction);
	u64 high = div_u64_rem(level, NSEC_PER_SEC, &low);
	u64 rest = (u64)low * fraction + tally->remainder;

	return level * seconds + high * fraction +
	       div_u64_rem(rest, NSEC_PER_SEC, &tally->remainder);
}

static void weave_channel_trace_sample(struct weave_pmu *wp, struct weave_channel *channel,
				       unsigned int device, u64 delta)
{
	const struct weave_counter_decl *decl = &channel->counter->decl;
	const struct weave_tally *tally = &channel->tallies[device];
	struct weave_sample_record sample = {
		.counter_id = decl->id,
		.counter_name = decl->name,
		.value = atomic64_read(&tally->total),
		.delta = delta,
		.timestamp_ns = ktime_get_ns(),
		.ts = tally->time,
		.config1 = channel->config1,
		.device = device,
		.exponent = decl->exponent,
		.pmu = wp->name,
		.instance = wp->devices[device].name,
		.unit = decl->unit,
	};

	if (!tally->has_baseline)
		sample.flags |= WEAVE_SAMPLE_BASELINE;
	if (wp->decl.flags & WEAVE_PMU_SIMULATED)
		sample.flags |= WEAVE_SAMPLE_SIMULATED;
	if (decl->kind == WEAVE_KIND_GAUGE) {
		sample.flags |= WEAVE_SAMPLE_GAUGE;
		sample.value = tally->value;
	}

	if (wp->is_amdgpu)
		trace_counter_sample(&sample);
	else
		trace_pmu_sample(&sample);
}

void weave_channel_feed(struct weave_pmu *wp, const struct weave_reading *reading)
{
	struct weave_channel *channel = weave_channel_find(wp, reading->id, reading->config1);
	unsigned int device = reading->device;
	struct weave_tally *tally;
	u64 delta = 0;
	bool gauge;

	/* The last event may have closed while the provider was reading. */
	if (!channel || !(channel->wanted & BIT_ULL(device)))
		return;
	if (reading->flags & WEAVE_READING_FAILED) {
		weave_channel_open_gap(wp, channel, device, WEAVE_GAP_FAILED);
		return;
	}

	tally = &channel->tallies[device];
	gauge = channel->counter->decl.kind == WEAVE_KIND_GAUGE;
	if (tally->has_baseline &&
	    (reading->time < tally->time || (!gauge && reading->value < tally->value))) {
		weave_channel_trace_gap(wp, channel, device, WEAVE_GAP_RESET);
		tally->has_baseline = false;
	}

	if (tally->has_baseline && gauge)
		delta = weave_tally_integrate(tally, reading->value, reading->time - tally->time);
	else if (tally->has_baseline)
		delta = reading->value - tally->value;

	atomic64_add(delta, &tally->total);
	tally->value = reading->value;
	tally->time = reading->time;
	tally->heard = jiffies;
	weave_channel_trace_sample(wp, channel, device, delta);
	tally->has_baseline = true;
	weave_channel_set_gaps(wp, channel, channel->gaps & ~BIT_ULL(device));
}

void weave_channel_orphan_all(struct weave_pmu *wp)
{
	struct weave_channel *channel;
	unsigned int device;

	lockdep_assert_held(&wp->lock);
	list_for_each_entry(channel, &wp->channels, node)
		for_each_weave_device(device, channel->wanted)
			weave_channel_open_gap(wp, channel, device, WEAVE_GAP_EXITED);
}

void weave_channel_check_timeouts(struct weave_pmu *wp)
{
	unsigned long timeout = msecs_to_jiffies(wp->decl.timeout_ms);
	struct weave_channel *channel;
	unsigned int device;

	list_for_each_entry(channel, &wp->channels, node)
		for_each_weave_device(device, channel->wanted)
			if (time_is_before_jiffies(channel->tallies[device].heard + timeout))
				weave_channel_open_gap(wp, channel, device, WEAVE_GAP_SILENT);
}
