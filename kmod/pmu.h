/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * PMUs that user space declares and feeds.
 *
 *   provider.c   the device: copies and checks what a provider sends
 *   registry.c   declarations, and the PMUs' lifetime
 *   sysfs.c      events/, format/, caps/ and cpumask
 *   channel.c    the totals that readings feed, and gaps in them
 *   event.c      the perf core's callbacks
 *
 * Lock order: weave_registry_lock or perf's ctx->mutex, then weave_pmu.lock.
 * Nothing copies from or to user space under weave_pmu.lock, so a stuck
 * provider cannot hold up perf_event_open().
 */
#ifndef WEAVE_PMU_H
#define WEAVE_PMU_H

#include <linux/device.h>
#include <linux/mutex.h>
#include <linux/perf_event.h>
#include <linux/wait.h>
#include <linux/workqueue.h>
#include <linux/xarray.h>

#include "uapi/weave_provide.h"

/* A sysfs file with fixed text. */
struct weave_attr {
	struct device_attribute attr;
	bool added;
	char name[72];
	char text[24];
};

/**
 * struct weave_counter - a declared event; lives until unload
 * @decl: as first declared; block, term_max and devices follow the current provider
 * @served: the current provider declared it
 * @attrs: NAME, NAME.unit and NAME.scale in events/
 */
struct weave_counter {
	struct weave_counter_decl decl;
	bool served;
	struct weave_attr attrs[3];
};

/**
 * struct weave_tally - one device's share of a channel
 * @total: the increase so far, without gaps; read without the lock
 * @value: the last reading
 * @time: when the provider took it
 * @heard: when it arrived, in jiffies
 * @remainder: level x ns that make less than one count of a gauge's integral
 * @users: open events that count this device
 * @has_baseline: the next reading is measured from @value
 */
struct weave_tally {
	atomic64_t total;
	u64 value;
	u64 time;
	unsigned long heard;
	u32 remainder;
	unsigned int users;
	bool has_baseline;
};

/**
 * struct weave_channel - a counter and config1 that at least one event has open
 * @node: in weave_pmu.channels
 * @counter: what is counted
 * @config1: which part of each device
 * @wanted: devices with users
 * @gaps: devices whose readings have stopped; read without the lock
 * @tallies: by device
 */
struct weave_channel {
	struct list_head node;
	struct weave_counter *counter;
	u64 config1;
	u64 wanted;
	u64 gaps;
	struct weave_tally tallies[WEAVE_MAX_DEVICES];
};

/**
 * struct weave_pmu - a declared PMU; lives until unload
 * @pmu: the perf core's part
 * @node: in the registry
 * @hotplug: for CPU hotplug callbacks
 * @name: in sysfs
 * @is_amdgpu: its readings go to the amdgpu_pmu trace system
 * @formats: the files of format/
 * @has_caps: caps/ exists
 * @lock: guards all that follows
 * @decl: the latest declaration
 * @devices: their names
 * @counters: struct weave_counter by id
 * @nr_counters: how many
 * @served: a provider is attached
 * @channels: struct weave_channel
 * @nr_channels: how many
 * @wanted_changed: the provider has not fetched the current wanted set
 * @wait: where it waits for that
 * @nr_recorded: open events whose values go into samples
 * @may_refuse: events in a gap may be kept off the PMU; read without the lock
 * @gaps_changed: events must be rescheduled
 * @watch: looks for silence and reschedules, while channels exist
 */
struct weave_pmu {
	struct pmu pmu;
	struct list_head node;
	struct hlist_node hotplug;
	char name[32];
	bool is_amdgpu;
	struct weave_attr formats[WEAVE_MAX_TERMS + 3];
	bool has_caps;

	struct mutex lock;
	struct weave_pmu_decl decl;
	struct weave_device_decl devices[WEAVE_MAX_DEVICES];
	struct xarray counters;
	unsigned int nr_counters;
	bool served;
	struct list_head channels;
	unsigned int nr_channels;
	bool wanted_changed;
	wait_queue_head_t wait;
	unsigned int nr_recorded;
	bool may_refuse;
	bool gaps_changed;
	struct delayed_work watch;
};

static inline struct weave_pmu *to_weave_pmu(struct pmu *pmu)
{
	return container_of(pmu, struct weave_pmu, pmu);
}

#define for_each_weave_device(device, mask)				\
	for ((device) = 0; (device) < WEAVE_MAX_DEVICES && (mask) >> (device); (device)++) \
		if (!((mask) & BIT_ULL(device))) {} else

/* registry.c */
int weave_registry_init(void);
void weave_registry_exit(void);
struct weave_pmu *weave_registry_attach(const struct weave_pmu_decl *decl,
					const struct weave_device_decl *devices,
					const struct weave_counter_decl *counters);
void weave_registry_detach(struct weave_pmu *wp);

/* sysfs.c */
extern const struct attribute_group *weave_sysfs_groups[];
int weave_sysfs_update(struct weave_pmu *wp);

/* channel.c; all but weave_channel_total() need wp->lock */
struct weave_channel *weave_channel_get(struct weave_pmu *wp, struct weave_counter *counter,
					u64 config1, u64 devices);
void weave_channel_put(struct weave_pmu *wp, struct weave_channel *channel, u64 devices);
u64 weave_channel_total(const struct weave_channel *channel, u64 devices);
void weave_channel_feed(struct weave_pmu *wp, const struct weave_reading *reading);
void weave_channel_orphan_all(struct weave_pmu *wp);
void weave_channel_check_timeouts(struct weave_pmu *wp);

/* watchdog.c */
#define WEAVE_WATCH_INTERVAL	(HZ / 4)
void weave_watchdog_work(struct work_struct *work);

/* event.c */
void weave_event_fill_pmu(struct pmu *pmu);
void weave_event_reschedule(struct weave_pmu *wp);

#endif /* WEAVE_PMU_H */
