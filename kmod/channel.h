/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Channels, which turn a provider's readings into the totals that events count. */
#ifndef WEAVE_CHANNEL_H
#define WEAVE_CHANNEL_H

#include <linux/atomic.h>

#include <asm/local64.h>

#include "pmu.h"

/**
 * struct weave_accumulator - what a channel has counted on one device
 * @total: the sum of all increases outside gaps. Read without the lock.
 * @last_value: the value of the last reading
 * @last_time: when the provider took that reading, in CLOCK_BOOTTIME ns
 * @last_arrival: when it reached us, in jiffies. Until the first reading, this
 *                is when the device was subscribed to.
 * @remainder: the part of a gauge's integral that is not yet in @total, in
 *             billionths of a count
 * @users: the number of subscriptions that include this device
 * @has_baseline: the next reading can be compared with the last one
 */
struct weave_accumulator {
	atomic64_t total;
	u64 last_value;
	u64 last_time;
	unsigned long last_arrival;
	u32 remainder;
	unsigned int users;
	bool has_baseline;
};

/**
 * struct weave_channel - a counter and config1 that at least one event has open
 * @node: entry in weave_pmu.channels
 * @counter: what is counted
 * @config1: the values of the terms
 * @wanted_devices: the devices that have users, which the provider should read
 * @gap_devices: those of @wanted_devices that are in a gap. Read without the lock.
 * @accumulators: indexed by device
 */
struct weave_channel {
	struct list_head node;
	struct weave_counter *counter;
	u64 config1;
	u64 wanted_devices;
	u64 gap_devices;
	struct weave_accumulator accumulators[WEAVE_MAX_DEVICES];
};

/**
 * struct weave_subscription - one event's use of a channel, which keeps it alive
 * @channel: the channel, or NULL if the event has nothing to count
 * @devices: the devices whose totals the event adds up
 */
struct weave_subscription {
	struct weave_channel *channel;
	u64 devices;
};

/* The caller of these must hold wp->lock. */
int weave_channel_subscribe(struct weave_pmu *wp, struct weave_subscription *sub,
			    struct weave_counter *counter, u64 config1, u64 devices);
void weave_channel_unsubscribe(struct weave_pmu *wp, const struct weave_subscription *sub);
void weave_channel_add_reading(struct weave_pmu *wp, const struct weave_reading *reading);
void weave_channel_provider_exited(struct weave_pmu *wp);
void weave_channel_check_timeouts(struct weave_pmu *wp);

/* These take no lock and work in any context. @sub must have a channel. */
u64 weave_subscription_total(const struct weave_subscription *sub);
u64 weave_subscription_take_delta(const struct weave_subscription *sub, local64_t *prev_count);
bool weave_subscription_in_gap(const struct weave_subscription *sub);

#endif /* WEAVE_CHANNEL_H */
