// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The declared PMUs. Declarations only add, and last until unload: before
 * Linux 6.16 a PMU with open events cannot be unregistered safely, and this
 * way open events outlive a restart of their provider.
 */
#include <linux/cpuhotplug.h>
#include <linux/slab.h>

#include "pmu.h"

static DEFINE_MUTEX(weave_registry_lock);
static LIST_HEAD(weave_registry);
static unsigned int weave_nr_pmus;
static enum cpuhp_state weave_hotplug_state;

/* Events keep their devices, so any other CPU will do. */
static int weave_cpu_offline(unsigned int cpu, struct hlist_node *node)
{
	struct weave_pmu *wp = hlist_entry(node, struct weave_pmu, hotplug);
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

	/* Complete before it is registered, when event_init() can be called. */
	strscpy(wp->name, decl->name, sizeof(wp->name));
	wp->is_amdgpu = !strcmp(wp->name, "amdgpu_pmu");
	wp->decl = *decl;
	mutex_init(&wp->lock);
	xa_init(&wp->counters);
	INIT_LIST_HEAD(&wp->channels);
	init_waitqueue_head(&wp->wait);
	INIT_DELAYED_WORK(&wp->watch, weave_watchdog_work);
	weave_event_fill_pmu(&wp->pmu);

	err = perf_pmu_register(&wp->pmu, wp->name, -1);
	if (err)
		goto free;
	err = cpuhp_state_add_instance_nocalls(weave_hotplug_state, &wp->hotplug);
	if (err)
		goto unregister;

	list_add_tail(&wp->node, &weave_registry);
	weave_nr_pmus++;
	return wp;

unregister:
	perf_pmu_unregister(&wp->pmu);
free:
	kfree(wp);
	return ERR_PTR(err);
}

static void weave_pmu_destroy(struct weave_pmu *wp)
{
	struct weave_counter *counter;
	unsigned long id;

	cancel_delayed_work_sync(&wp->watch);
	cpuhp_state_remove_instance_nocalls(weave_hotplug_state, &wp->hotplug);
	perf_pmu_unregister(&wp->pmu);
	xa_for_each(&wp->counters, id, counter)
		kfree(counter);
	xa_destroy(&wp->counters);
	kfree(wp);
}

static bool weave_same_terms(const struct weave_pmu_decl *a, const struct weave_pmu_decl *b)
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

/* An id and a name, once declared, keep their meaning. Returns 1 for a new counter. */
static int weave_counter_is_new(struct weave_pmu *wp, const struct weave_counter_decl *decl)
{
	struct weave_counter *known = xa_load(&wp->counters, decl->id);
	unsigned long id;

	if (known) {
		if (strcmp(known->decl.name, decl->name) || strcmp(known->decl.unit, decl->unit) ||
		    known->decl.kind != decl->kind || known->decl.exponent != decl->exponent)
			return -EEXIST;
		return 0;
	}
	xa_for_each(&wp->counters, id, known)
		if (!strcmp(known->decl.name, decl->name))
			return -EEXIST;
	return 1;
}

static int weave_pmu_accepts(struct weave_pmu *wp, const struct weave_pmu_decl *decl,
			     const struct weave_counter_decl *counters)
{
	unsigned int i, total = wp->nr_counters;
	int ret;

	if (wp->served)
		return -EBUSY;
	/* Real and simulated values must never meet in one event. */
	if (wp->nr_channels && wp->decl.flags != decl->flags)
		return -EBUSY;
	if (!weave_same_terms(&wp->decl, decl))
		return -EEXIST;

	for (i = 0; i < decl->nr_counters; i++) {
		ret = weave_counter_is_new(wp, &counters[i]);
		if (ret < 0)
			return ret;
		total += ret;
		cond_resched();
	}
	return total > WEAVE_MAX_COUNTERS ? -ENOSPC : 0;
}

static int weave_pmu_serve_counter(struct weave_pmu *wp, const struct weave_counter_decl *decl)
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
	counter->served = true;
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
	err = weave_pmu_accepts(wp, decl, counters);
	if (err)
		return err;

	wp->decl = *decl;
	memcpy(wp->devices, devices, decl->nr_devices * sizeof(*devices));
	xa_for_each(&wp->counters, id, counter)
		counter->served = false;
	for (i = 0; !err && i < decl->nr_counters; i++)
		err = weave_pmu_serve_counter(wp, &counters[i]);

	err = err ?: weave_sysfs_update(wp);
	if (err)
		return err;
	wp->served = true;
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

/* Makes the caller the PMU's provider. The declaration has been checked. */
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

void weave_registry_detach(struct weave_pmu *wp)
{
	mutex_lock(&wp->lock);
	wp->served = false;
	weave_channel_orphan_all(wp);
	mutex_unlock(&wp->lock);
}

int weave_registry_init(void)
{
	int ret = cpuhp_setup_state_multi(CPUHP_AP_ONLINE_DYN, "perf/weave:online", NULL,
					  weave_cpu_offline);

	if (ret < 0)
		return ret;
	weave_hotplug_state = ret;
	return 0;
}

/* Open events and providers hold the module, so none is left. */
void weave_registry_exit(void)
{
	struct weave_pmu *wp, *next;

	list_for_each_entry_safe(wp, next, &weave_registry, node)
		weave_pmu_destroy(wp);
	cpuhp_remove_multi_state(weave_hotplug_state);
}
