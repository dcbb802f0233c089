/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The state of a PMU that user space declares and feeds.
 *
 * These words have one meaning each throughout the module:
 *
 *   provider  The process that declares a PMU and sends its readings.
 *   device    One of the things that a PMU measures, such as one GPU of
 *             several. It is a number below 64, and not a struct device. A set
 *             of devices is a u64 with one bit for each.
 *   counter   Something that can be measured, selected by attr.config. It is
 *             either a running total, or a gauge, which is a level such as a
 *             temperature.
 *   term      A named bit field of attr.config1. Terms select a part of a
 *             device, such as one shader engine.
 *   block     A group of counters of which the hardware can count only so many
 *             at once. Each counter in use takes one of the block's slots.
 *   reading   The value of one counter on one device at one time.
 *   channel   A pair of counter and config1 that perf events have open.
 *   gap       A time in which a device's readings for a channel are missing.
 *   event     A perf event.
 *
 * Locking
 *
 * weave_pmu.lock protects a PMU's declaration, counters and channels. It nests
 * inside weave_registry_lock, and also inside the perf core's ctx->mutex, which
 * may be held when an event is created or destroyed. So nothing may create or
 * release a perf event while it holds weave_pmu.lock.
 *
 * Nothing copies from or to user space under weave_pmu.lock either. A provider
 * that is stuck in a page fault therefore cannot hold up perf_event_open().
 *
 * The callbacks that schedule, read and sample events run with interrupts off,
 * and cannot take a mutex. The few fields that they need are described as "read
 * without the lock", and are atomic or written with WRITE_ONCE().
 */
#ifndef WEAVE_PMU_H
#define WEAVE_PMU_H

#include <linux/bits.h>
#include <linux/cpumask.h>
#include <linux/device.h>
#include <linux/mutex.h>
#include <linux/perf_event.h>
#include <linux/wait.h>
#include <linux/workqueue.h>
#include <linux/xarray.h>

#include "uapi/weave_provide.h"

/* How often weave_pmu.watchdog runs when no gap has begun or ended. */
#define WEAVE_WATCHDOG_INTERVAL	(HZ / 4)

/**
 * struct weave_text_attr - a read-only sysfs file whose text never changes
 * @dev_attr: the attribute that sysfs knows
 * @added: the file has been created
 * @name: the file's name, with room for a counter's name and ".scale"
 * @text: its contents, without the newline
 */
struct weave_text_attr {
	struct device_attribute dev_attr;
	bool added;
	char name[72];
	char text[24];
};

/**
 * struct weave_counter - a declared counter, which lives until the module is unloaded
 * @decl: its latest declaration. The id, name, unit, kind and exponent never
 *        change, but each provider sets block, term_max and devices anew.
 * @provided: the latest provider declared it, and not only an earlier one
 * @event_attr: the file events/NAME
 * @unit_attr: the file events/NAME.unit
 * @scale_attr: the file events/NAME.scale
 */
struct weave_counter {
	struct weave_counter_decl decl;
	bool provided;
	struct weave_text_attr event_attr;
	struct weave_text_attr unit_attr;
	struct weave_text_attr scale_attr;
};

/**
 * struct weave_format_attrs - the files in a PMU's format/ directory
 * @config: the field that selects the counter
 * @config1: the field that holds all the terms
 * @device_mask: config2, under the name that the provider chose for it
 * @terms: one file for each term
 */
struct weave_format_attrs {
	struct weave_text_attr config;
	struct weave_text_attr config1;
	struct weave_text_attr device_mask;
	struct weave_text_attr terms[WEAVE_MAX_TERMS];
};

/**
 * struct weave_pmu - a declared PMU, which lives until the module is unloaded
 * @pmu: the perf core's part
 * @node: entry in the registry's list of PMUs
 * @cpuhp_node: entry in the list of instances of our CPU hotplug state
 * @name: the PMU's name in sysfs
 * @is_amdgpu: its readings are traced in the amdgpu_pmu system instead of weave
 * @format_attrs: the files in format/
 * @has_caps_dir: the directory caps/ exists
 * @lock: protects all the fields below
 * @decl: the latest provider's declaration
 * @device_decls: the names of the devices
 * @counters: every struct weave_counter, indexed by its id
 * @nr_counters: the number of entries in @counters
 * @has_provider: a provider is attached now
 * @channels: the list of struct weave_channel
 * @nr_channels: the length of @channels
 * @wanted_changed: the provider has yet to fetch the current set of channels.
 *                  Also read, and set after a failed fetch, without the lock.
 * @wanted_wait: where the provider's poll() waits for @wanted_changed
 * @nr_sampled_events: the number of open events whose values go into samples
 * @may_refuse_add: pmu::add() may refuse an event that is in a gap; watchdog.c
 *                  has the rule. Read without the lock.
 * @event_cpus: the CPUs on which pmu::add() has seen an event since the PMU last
 *              had no channels. Set and read without the lock.
 * @gaps_changed: a gap has begun or ended since @watchdog last ran
 * @watchdog: runs while the PMU has channels; see watchdog.c
 */
struct weave_pmu {
	struct pmu pmu;
	struct list_head node;
	struct hlist_node cpuhp_node;
	char name[32];
	bool is_amdgpu;
	struct weave_format_attrs format_attrs;
	bool has_caps_dir;

	struct mutex lock;
	struct weave_pmu_decl decl;
	struct weave_device_decl device_decls[WEAVE_MAX_DEVICES];
	struct xarray counters;
	unsigned int nr_counters;
	bool has_provider;
	struct list_head channels;
	unsigned int nr_channels;
	bool wanted_changed;
	wait_queue_head_t wanted_wait;
	unsigned int nr_sampled_events;
	bool may_refuse_add;
	struct cpumask event_cpus;
	bool gaps_changed;
	struct delayed_work watchdog;
};

static inline struct weave_pmu *to_weave_pmu(struct pmu *pmu)
{
	return container_of(pmu, struct weave_pmu, pmu);
}

/* The set of all the devices that @decl declares. */
static inline u64 weave_all_devices(const struct weave_pmu_decl *decl)
{
	return GENMASK_ULL(decl->nr_devices - 1, 0);
}

/* The bits of config1 that @term occupies. */
static inline u64 weave_term_mask(const struct weave_term_decl *term)
{
	return GENMASK_ULL(term->shift + term->bits - 1, term->shift);
}

/* Like for_each_set_bit(), for a set of devices in a u64. */
#define for_each_weave_device(device, mask)				\
	for ((device) = 0; (device) < WEAVE_MAX_DEVICES && (mask) >> (device); (device)++) \
		if (!((mask) & BIT_ULL(device))) {} else

#endif /* WEAVE_PMU_H */
