// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Turns a provider's readings into totals that only grow, and tracks the gaps.
 *
 * All events with the same counter and config1 share one channel, so the
 * provider reads the hardware once however many users there are. An event
 * remembers the total that it last saw, and counts the difference, as it would
 * with a free-running hardware counter.
 *
 * Each device of a channel is in one of three states:
 *
 *   - Newly subscribed to. The first reading is a baseline: it adds nothing to
 *     the total, and the next reading is measured from it.
 *   - Counting. Each reading adds its increase over the one before.
 *   - In a gap, because the provider exited, reported a failed reading, or sent
 *     nothing for its timeout. The next reading ends the gap and is a baseline
 *     again, so whatever the counter did during the gap is left out.
 *
 * This file only records that a gap began or ended, and queues the watchdog.
 * Events cannot be rescheduled from here, because wp->lock is held.
 */
#include <linux/math64.h>
#include <linux/slab.h>

#include "channel.h"
#include "trace_amdgpu_pmu.h"
#include "trace_weave.h"

/*
 * How long after a gap begins or ends the watchdog reschedules the events.
 * perf stat scales a count up by the share of time for which its event ran.
 * Letting the event run on briefly after the last reading keeps that estimate
 * from coming out too high.
 */
#define WEAVE_RESCHEDULE_DELAY	msecs_to_jiffies(10)

static struct weave_channel *weave_channel_find(struct weave_pmu *wp, u32 id, u64 config1)
{
	struct weave_channel *channel;

	lockdep_assert_held(&wp->lock);
	list_for_each_entry(channel, &wp->channels, node)
		if (channel->counter->decl.id == id && channel->config1 == config1)
			return channel;
	return NULL;
}

static struct weave_channel *weave_counter_first_channel(struct weave_pmu *wp,
							 const struct weave_counter *counter)
{
	struct weave_channel *channel;

	list_for_each_entry(channel, &wp->channels, node)
		if (channel->counter == counter)
			return channel;
	return NULL;
}

/*
 * Returns whether the hardware can count @counter along with those that are
 * open. A counter takes one slot of its block however many channels it has, so
 * only the first channel of each counter is counted.
 */
static bool weave_counter_has_slot(struct weave_pmu *wp, const struct weave_counter *counter)
{
	unsigned int block = counter->decl.block;
	unsigned int nr_slots = wp->decl.block_slots[block];
	struct weave_channel *channel;
	unsigned int nr_used = 0;

	/* A block that declares no slots has no limit. */
	if (!nr_slots || weave_counter_first_channel(wp, counter))
		return true;

	list_for_each_entry(channel, &wp->channels, node)
		if (channel->counter->decl.block == block &&
		    channel == weave_counter_first_channel(wp, channel->counter))
			nr_used++;
	return nr_used < nr_slots;
}

static struct weave_channel *weave_channel_create(struct weave_pmu *wp,
						  struct weave_counter *counter, u64 config1)
{
	struct weave_channel *channel;

	if (wp->nr_channels == WEAVE_MAX_WANTED || !weave_counter_has_slot(wp, counter))
		return ERR_PTR(-ENOSPC);
	channel = kzalloc(sizeof(*channel), GFP_KERNEL);
	if (!channel)
		return ERR_PTR(-ENOMEM);

	channel->counter = counter;
	channel->config1 = config1;
	list_add_tail(&channel->node, &wp->channels);
	wp->nr_channels++;

	/* The watchdog stops requeueing itself when the last channel goes. */
	queue_delayed_work(system_long_wq, &wp->watchdog, WEAVE_WATCHDOG_INTERVAL);
	return channel;
}

static void weave_channel_wake_provider(struct weave_pmu *wp)
{
	WRITE_ONCE(wp->wanted_changed, true);
	wake_up_interruptible(&wp->wanted_wait);
}

/*
 * Asks the provider for readings of @counter on @devices, and fills in @sub.
 * This does not wait for the provider, which may be the very process that is
 * opening the event.
 */
int weave_channel_subscribe(struct weave_pmu *wp, struct weave_subscription *sub,
			    struct weave_counter *counter, u64 config1, u64 devices)
{
	struct weave_channel *channel;
	unsigned int device;

	channel = weave_channel_find(wp, counter->decl.id, config1);
	if (!channel)
		channel = weave_channel_create(wp, counter, config1);
	if (IS_ERR(channel))
		return PTR_ERR(channel);

	for_each_weave_device(device, devices) {
		struct weave_accumulator *acc = &channel->accumulators[device];

		if (acc->users++)
			continue;
		acc->has_baseline = false;
		acc->last_time = 0;
		acc->last_arrival = jiffies;
		channel->wanted_devices |= BIT_ULL(device);
	}
	weave_channel_wake_provider(wp);

	*sub = (struct weave_subscription) { .channel = channel, .devices = devices };
	return 0;
}

void weave_channel_unsubscribe(struct weave_pmu *wp, const struct weave_subscription *sub)
{
	struct weave_channel *channel = sub->channel;
	unsigned int device;

	lockdep_assert_held(&wp->lock);
	for_each_weave_device(device, sub->devices)
		if (!--channel->accumulators[device].users)
			channel->wanted_devices &= ~BIT_ULL(device);
	WRITE_ONCE(channel->gap_devices, channel->gap_devices & channel->wanted_devices);

	if (!channel->wanted_devices) {
		list_del(&channel->node);
		wp->nr_channels--;
		kfree(channel);
	}
	weave_channel_wake_provider(wp);
}

u64 weave_subscription_total(const struct weave_subscription *sub)
{
	unsigned int device;
	u64 total = 0;

	for_each_weave_device(device, sub->devices)
		total += atomic64_read(&sub->channel->accumulators[device].total);
	return total;
}

/*
 * Advances @prev_count to the current total, and returns by how much. A BPF
 * program can read the event from an NMI that interrupts this function. The
 * cmpxchg makes sure that only one of the two callers gets each increase.
 */
u64 weave_subscription_take_delta(const struct weave_subscription *sub, local64_t *prev_count)
{
	u64 prev, now;

	do {
		prev = local64_read(prev_count);
		now = weave_subscription_total(sub);
	} while (local64_cmpxchg(prev_count, prev, now) != prev);
	return now - prev;
}

/* A gap on any one device makes the sum over the devices incomplete. */
bool weave_subscription_in_gap(const struct weave_subscription *sub)
{
	return READ_ONCE(sub->channel->gap_devices) & sub->devices;
}

static void weave_channel_trace_gap(struct weave_pmu *wp, struct weave_channel *channel,
				    unsigned int device, enum weave_gap_cause cause)
{
	struct weave_gap_record gap = {
		.counter_id = channel->counter->decl.id,
		.counter_name = channel->counter->decl.name,
		.ts = channel->accumulators[device].last_time,
		.config1 = channel->config1,
		.device = device,
		.cause = cause,
		.pmu = wp->name,
		.instance = wp->device_decls[device].name,
	};

	if (wp->is_amdgpu)
		trace_counter_gap(&gap);
	else
		trace_pmu_gap(&gap);
}

/*
 * Traces the reading that has just been stored. The caller has not yet set
 * has_baseline, so that still tells whether this reading is itself a baseline.
 */
static void weave_channel_trace_reading(struct weave_pmu *wp, struct weave_channel *channel,
					unsigned int device, u64 delta)
{
	const struct weave_counter_decl *decl = &channel->counter->decl;
	const struct weave_accumulator *acc = &channel->accumulators[device];
	struct weave_sample_record sample = {
		.counter_id = decl->id,
		.counter_name = decl->name,
		.value = atomic64_read(&acc->total),
		.delta = delta,
		.timestamp_ns = ktime_get_ns(),
		.ts = acc->last_time,
		.config1 = channel->config1,
		.device = device,
		.exponent = decl->exponent,
		.pmu = wp->name,
		.instance = wp->device_decls[device].name,
		.unit = decl->unit,
	};

	if (!acc->has_baseline)
		sample.flags |= WEAVE_SAMPLE_BASELINE;
	if (wp->decl.flags & WEAVE_PMU_SIMULATED)
		sample.flags |= WEAVE_SAMPLE_SIMULATED;
	if (decl->kind == WEAVE_KIND_GAUGE) {
		sample.flags |= WEAVE_SAMPLE_GAUGE;
		sample.value = acc->last_value;
	}

	if (wp->is_amdgpu)
		trace_counter_sample(&sample);
	else
		trace_pmu_sample(&sample);
}

static void weave_channel_set_gap_devices(struct weave_pmu *wp, struct weave_channel *channel,
					  u64 gap_devices)
{
	if (gap_devices == channel->gap_devices)
		return;
	WRITE_ONCE(channel->gap_devices, gap_devices);

	/* Only the first change sets the delay, so that later ones cannot keep postponing it. */
	if (!wp->gaps_changed)
		mod_delayed_work(system_long_wq, &wp->watchdog, WEAVE_RESCHEDULE_DELAY);
	wp->gaps_changed = true;
}

static void weave_channel_begin_gap(struct weave_pmu *wp, struct weave_channel *channel,
				    unsigned int device, enum weave_gap_cause cause)
{
	if (channel->gap_devices & BIT_ULL(device))
		return;
	channel->accumulators[device].has_baseline = false;
	weave_channel_trace_gap(wp, channel, device, cause);
	weave_channel_set_gap_devices(wp, channel, channel->gap_devices | BIT_ULL(device));
}

static void weave_channel_end_gap(struct weave_pmu *wp, struct weave_channel *channel,
				  unsigned int device)
{
	weave_channel_set_gap_devices(wp, channel, channel->gap_devices & ~BIT_ULL(device));
}

/*
 * A perf count can only grow, so a gauge is counted as its integral over time:
 * 100 W for 2 s counts as 200. A reading's level is taken to have held for the
 * whole time since the reading before.
 *
 * The result is level * ns / 10^9, but that product can overflow 64 bits when
 * the result does not. So both factors are split at 10^9:
 *
 *   ns     = seconds * 10^9 + subsecond_ns
 *   level  = level_high * 10^9 + level_low
 *   result = level * seconds + level_high * subsecond_ns +
 *            level_low * subsecond_ns / 10^9
 *
 * Only the last term has a fraction. That is carried over to the next reading,
 * or else a low level that is read often would never add up to anything.
 */
static u64 weave_accumulator_integrate(struct weave_accumulator *acc, u64 level, u64 ns)
{
	u32 subsecond_ns, level_low;
	u64 seconds = div_u64_rem(ns, NSEC_PER_SEC, &subsecond_ns);
	u64 level_high = div_u64_rem(level, NSEC_PER_SEC, &level_low);
	u64 billionths = (u64)level_low * subsecond_ns + acc->remainder;

	return level * seconds + level_high * subsecond_ns +
	       div_u64_rem(billionths, NSEC_PER_SEC, &acc->remainder);
}

/* Time or a running total goes backwards when, for example, the device is reset. */
static bool weave_accumulator_was_reset(const struct weave_accumulator *acc,
					const struct weave_reading *reading, bool is_gauge)
{
	if (!acc->has_baseline)
		return false;
	return reading->time < acc->last_time || (!is_gauge && reading->value < acc->last_value);
}

/* Stores @reading, and returns what it added to the total. */
static u64 weave_accumulator_update(struct weave_accumulator *acc,
				    const struct weave_reading *reading, bool is_gauge)
{
	u64 delta;

	if (!acc->has_baseline)
		delta = 0;
	else if (is_gauge)
		delta = weave_accumulator_integrate(acc, reading->value,
						    reading->time - acc->last_time);
	else
		delta = reading->value - acc->last_value;

	atomic64_add(delta, &acc->total);
	acc->last_value = reading->value;
	acc->last_time = reading->time;
	acc->last_arrival = jiffies;
	return delta;
}

/* The caller has checked that the reading's device exists. */
void weave_channel_add_reading(struct weave_pmu *wp, const struct weave_reading *reading)
{
	struct weave_channel *channel = weave_channel_find(wp, reading->id, reading->config1);
	unsigned int device = reading->device;
	struct weave_accumulator *acc;
	bool is_gauge;
	u64 delta;

	/* The last event may have closed while the provider was taking the reading. */
	if (!channel || !(channel->wanted_devices & BIT_ULL(device)))
		return;
	if (reading->flags & WEAVE_READING_FAILED) {
		weave_channel_begin_gap(wp, channel, device, WEAVE_GAP_FAILED);
		return;
	}

	acc = &channel->accumulators[device];
	is_gauge = channel->counter->decl.kind == WEAVE_KIND_GAUGE;

	/*
	 * A reset loses the interval since the last reading, so it is traced as
	 * a gap. This reading is the new baseline, so the events keep running.
	 */
	if (weave_accumulator_was_reset(acc, reading, is_gauge)) {
		weave_channel_trace_gap(wp, channel, device, WEAVE_GAP_RESET);
		acc->has_baseline = false;
	}

	delta = weave_accumulator_update(acc, reading, is_gauge);
	weave_channel_trace_reading(wp, channel, device, delta);
	acc->has_baseline = true;
	weave_channel_end_gap(wp, channel, device);
}

/* Begins a gap on every device of every channel. */
void weave_channel_provider_exited(struct weave_pmu *wp)
{
	struct weave_channel *channel;
	unsigned int device;

	lockdep_assert_held(&wp->lock);
	list_for_each_entry(channel, &wp->channels, node)
		for_each_weave_device(device, channel->wanted_devices)
			weave_channel_begin_gap(wp, channel, device, WEAVE_GAP_EXITED);
}

/* Begins a gap on every device that has had no reading for the provider's timeout. */
void weave_channel_check_timeouts(struct weave_pmu *wp)
{
	unsigned long timeout = msecs_to_jiffies(wp->decl.timeout_ms);
	struct weave_channel *channel;
	unsigned int device;

	lockdep_assert_held(&wp->lock);
	list_for_each_entry(channel, &wp->channels, node) {
		for_each_weave_device(device, channel->wanted_devices) {
			unsigned long last_arrival = channel->accumulators[device].last_arrival;

			if (time_is_before_jiffies(last_arrival + timeout))
				weave_channel_begin_gap(wp, channel, device, WEAVE_GAP_SILENT);
		}
	}
}
