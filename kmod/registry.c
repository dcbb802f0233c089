// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Creates PMUs, and attaches providers to them.
 *
 * A PMU and its counters stay until the module is unloaded, even when their
 * provider exits. Before Linux 6.16, a PMU that has open events cannot be
 * unregistered safely. Keeping it also lets those events carry on when the
 * provider is restarted.
 *
 * It follows that a later provider may add counters to a PMU, but may not give
 * a new meaning to anything that an open event might be using.
 */
#include <linux/cpuhotplug.h>
#include <linux/module.h>
#include <linux/slab.h>

#include "channel.h"
#include "event.h"
#include "registry.h"
#include "sysfs.h"
#include "watchdog.h"

/* The lock protects the list and its length, and serializes declarations. */
static DEFINE_MUTEX(weave_registry_lock);
static LIST_HEAD(weave_registry);
static unsigned int weave_nr_pmus;

static enum cpuhp_state weave_cpuhp_state;

/*
 * Moves the events off a CPU that is going offline. An event's devices were fixed
 * when it was opened, and any CPU can read their totals, so any target will do.
 */
static int weave_cpu_offline(unsigned int cpu, struct hlist_node *node)
{
	struct weave_pmu *wp = hlist_entry(node, struct weave_pmu, cpuhp_node);
	unsigned int target = cpumask_any_but(cpu_online_mask, cpu);

	if (target < nr_cpu_ids)
		perf_pmu_migrate_context(&wp->pmu, cpu, target);
	return 0;
}

static struct weave_pmu *weave_pmu_create(const struct weave_pmu_decl *decl)
{
	struct weave_pmu *wp;
	int err;

	if (weave_nr_pmus == WEAVE_MAX_PMUS)
		return ERR_PTR(-ENOSPC);
	wp = kzalloc(sizeof(*wp), GFP_KERNEL);
	if (!wp)
		return ERR_PTR(-ENOMEM);

	/* event_init() can be called as soon as the PMU is registered, so this comes first. */
	strscpy(wp->name, decl->name, sizeof(wp->name));
	wp->is_amdgpu = !strcmp(wp->name, "amdgpu_pmu");
	wp->decl = *decl;
	mutex_init(&wp->lock);
	xa_init(&wp->counters);
	INIT_LIST_HEAD(&wp->channels);
	init_waitqueue_head(&wp->wanted_wait);
	weave_watchdog_init(wp);
	wp->pmu = (struct pmu) {
		.module		= THIS_MODULE,
		.task_ctx_nr	= perf_invalid_context,
		.attr_groups	= weave_sysfs_groups,
	};
	weave_event_set_callbacks(&wp->pmu);

	err = perf_pmu_register(&wp->pmu, wp->name, -1);
	if (err)
		goto err_free;
	err = cpuhp_state_add_instance_nocalls(weave_cpuhp_state, &wp->cpuhp_node);
	if (err)
		goto err_unregister;

	list_add_tail(&wp->node, &weave_registry);
	weave_nr_pmus++;
	return wp;

err_unregister:
	perf_pmu_unregister(&wp->pmu);
err_free:
	kfree(wp);
	return ERR_PTR(err);
}

static void weave_pmu_destroy(struct weave_pmu *wp)
{
	struct weave_counter *counter;
	unsigned long id;

	weave_watchdog_exit(wp);
	cpuhp_state_remove_instance_nocalls(weave_cpuhp_state, &wp->cpuhp_node);
	perf_pmu_unregister(&wp->pmu);
	xa_for_each(&wp->counters, id, counter)
		kfree(counter);
	xa_destroy(&wp->counters);
	kfree(wp);
}

static bool weave_terms_equal(const struct weave_pmu_decl *a, const struct weave_pmu_decl *b)
{
	unsigned int i;

	if (strcmp(a->device_term, b->device_term) || a->nr_terms != b->nr_terms)
		return false;
	for (i = 0; i < a->nr_terms; i++)
		if (strcmp(a->terms[i].name, b->terms[i].name) ||
		    a->terms[i].shift != b->terms[i].shift || a->terms[i].bits != b->terms[i].bits)
			return false;
	return true;
}

static bool weave_counter_meaning_equal(const struct weave_counter_decl *a,
					const struct weave_counter_decl *b)
{
	return !strcmp(a->name, b->name) && !strcmp(a->unit, b->unit) &&
	       a->kind == b->kind && a->exponent == b->exponent;
}

static bool weave_pmu_has_counter_named(struct weave_pmu *wp, const char *name)
{
	struct weave_counter *counter;
	unsigned long id;

	xa_for_each(&wp->counters, id, counter)
		if (!strcmp(counter->decl.name, name))
			return true;
	return false;
}

/* A known id must keep its meaning, and a new id must not take a known name. */
static int weave_pmu_check_counters(struct weave_pmu *wp,
				    const struct weave_counter_decl *counters, unsigned int count)
{
	unsigned int i, nr_new = 0;

	for (i = 0; i < count; i++) {
		struct weave_counter *known = xa_load(&wp->counters, counters[i].id);

		if (known) {
			if (!weave_counter_meaning_equal(&known->decl, &counters[i]))
				return -EEXIST;
		} else {
			if (weave_pmu_has_counter_named(wp, counters[i].name))
				return -EEXIST;
			nr_new++;
		}
		cond_resched();
	}
	return wp->nr_counters + nr_new > WEAVE_MAX_COUNTERS ? -ENOSPC : 0;
}

/* Checks a declaration against the PMU's state and what earlier providers declared. */
static int weave_pmu_check_decl(struct weave_pmu *wp, const struct weave_pmu_decl *decl,
				const struct weave_counter_decl *counters)
{
	if (wp->has_provider)
		return -EBUSY;
	/* The only flag is WEAVE_PMU_SIMULATED. No event may mix real and simulated values. */
	if (wp->nr_channels && wp->decl.flags != decl->flags)
		return -EBUSY;
	if (!weave_terms_equal(&wp->decl, decl))
		return -EEXIST;
	return weave_pmu_check_counters(wp, counters, decl->nr_counters);
}

/* Creates or updates a counter, and marks it as one that the new provider has. */
static int weave_pmu_provide_counter(struct weave_pmu *wp, const struct weave_counter_decl *decl)
{
	struct weave_counter *counter = xa_load(&wp->counters, decl->id);
	int err;

	if (!counter) {
		counter = kzalloc(sizeof(*counter), GFP_KERNEL);
		if (!counter)
			return -ENOMEM;
		err = xa_insert(&wp->counters, decl->id, counter, GFP_KERNEL);
		if (err) {
			kfree(counter);
			return err;
		}
		wp->nr_counters++;
	}
	counter->decl = *decl;
	counter->provided = true;
	return 0;
}

static int weave_pmu_declare(struct weave_pmu *wp, const struct weave_pmu_decl *decl,
			     const struct weave_device_decl *devices,
			     const struct weave_counter_decl *counters)
{
	struct weave_counter *counter;
	unsigned long id;
	unsigned int i;
	int err;

	lockdep_assert_held(&wp->lock);
	err = weave_pmu_check_decl(wp, decl, counters);
	if (err)
		return err;

	wp->decl = *decl;
	memcpy(wp->device_decls, devices, decl->nr_devices * sizeof(*devices));
	xa_for_each(&wp->counters, id, counter)
		counter->provided = false;
	for (i = 0; i < decl->nr_counters; i++) {
		err = weave_pmu_provide_counter(wp, &counters[i]);
		if (err)
			return err;
	}

	err = weave_sysfs_update(wp);
	if (err)
		return err;
	wp->has_provider = true;

	/* Events that outlived the last provider may be waiting for readings. */
	WRITE_ONCE(wp->wanted_changed, true);
	return 0;
}

static struct weave_pmu *weave_registry_find(const char *name)
{
	struct weave_pmu *wp;

	list_for_each_entry(wp, &weave_registry, node)
		if (!strcmp(wp->name, name))
			return wp;
	return NULL;
}

/*
 * Makes the caller the provider of the PMU that @decl names, which is created if
 * need be. The caller has checked that the declaration is well formed.
 */
struct weave_pmu *weave_registry_attach(const struct weave_pmu_decl *decl,
					const struct weave_device_decl *devices,
					const struct weave_counter_decl *counters)
{
	struct weave_pmu *wp;
	int err = 0;

	mutex_lock(&weave_registry_lock);
	wp = weave_registry_find(decl->name) ?: weave_pmu_create(decl);
	if (!IS_ERR(wp)) {
		mutex_lock(&wp->lock);
		err = weave_pmu_declare(wp, decl, devices, counters);
		mutex_unlock(&wp->lock);
	}
	mutex_unlock(&weave_registry_lock);
	return err ? ERR_PTR(err) : wp;
}

/* The PMU stays, and its open events are in a gap until another provider attaches. */
void weave_registry_detach(struct weave_pmu *wp)
{
	mutex_lock(&wp->lock);
	wp->has_provider = false;
	weave_channel_provider_exited(wp);
	mutex_unlock(&wp->lock);
}

int weave_registry_init(void)
{
	int ret = cpuhp_setup_state_multi(CPUHP_AP_ONLINE_DYN, "perf/weave:online", NULL,
					  weave_cpu_offline);

	if (ret < 0)
		return ret;
	weave_cpuhp_state = ret;
	return 0;
}

/* Open events and providers each hold a reference to the module, so there are none by now. */
void weave_registry_exit(void)
{
	struct weave_pmu *wp, *next;

	list_for_each_entry_safe(wp, next, &weave_registry, node)
		weave_pmu_destroy(wp);
	cpuhp_remove_multi_state(weave_cpuhp_state);
}
