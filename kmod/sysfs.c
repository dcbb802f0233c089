// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The files from which the perf tool learns about a PMU:
 *
 *   cpumask          the CPUs on which to open events
 *   format/          the names of the fields in config, config1 and config2
 *   events/          each counter's config, unit and scale
 *   caps/simulated   exists if the provider's values are not from hardware
 *
 * format/ and events/ are registered empty, and each declaration adds the files
 * that are new. Like the counters, those stay until the module is unloaded.
 */
#include <linux/cpumask.h>
#include <linux/sysfs.h>

#include "sysfs.h"

/* Lists one online CPU per device, as far as there are enough. event.c deals out the devices. */
static ssize_t cpumask_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	struct weave_pmu *wp = to_weave_pmu(dev_get_drvdata(dev));
	unsigned int cpus_wanted = READ_ONCE(wp->decl.nr_devices);
	cpumask_var_t mask;
	ssize_t len;
	int cpu;

	if (!zalloc_cpumask_var(&mask, GFP_KERNEL))
		return -ENOMEM;
	for_each_online_cpu(cpu) {
		if (!cpus_wanted--)
			break;
		cpumask_set_cpu(cpu, mask);
	}
	len = sysfs_emit(buf, "%*pbl\n", cpumask_pr_args(mask));
	free_cpumask_var(mask);
	return len;
}
static DEVICE_ATTR_RO(cpumask);

static ssize_t simulated_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "1\n");
}
static DEVICE_ATTR_RO(simulated);

static struct attribute *weave_root_attrs[] = { &dev_attr_cpumask.attr, NULL };
static struct attribute *weave_caps_attrs[] = { &dev_attr_simulated.attr, NULL };
static struct attribute *weave_no_attrs[] = { NULL };

static const struct attribute_group weave_root_group = {
	.attrs = weave_root_attrs,
};

static const struct attribute_group weave_caps_group = {
	.name = "caps",
	.attrs = weave_caps_attrs,
};

static const struct attribute_group weave_format_group = {
	.name = "format",
	.attrs = weave_no_attrs,
};

static const struct attribute_group weave_events_group = {
	.name = "events",
	.attrs = weave_no_attrs,
};

const struct attribute_group *weave_sysfs_groups[] = {
	&weave_root_group,
	&weave_format_group,
	&weave_events_group,
	NULL
};

static ssize_t weave_text_attr_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%s\n", container_of(attr, struct weave_text_attr, dev_attr)->text);
}

/* Creates the file <group>/<name><suffix>, unless an earlier declaration has done so. */
static __printf(6, 7) int weave_sysfs_add_file(struct weave_pmu *wp, struct weave_text_attr *file,
					       const char *group, const char *name,
					       const char *suffix, const char *fmt, ...)
{
	struct attribute *attr = &file->dev_attr.attr;
	va_list args;
	int err;

	if (file->added)
		return 0;
	snprintf(file->name, sizeof(file->name), "%s%s", name, suffix);
	va_start(args, fmt);
	vsnprintf(file->text, sizeof(file->text), fmt, args);
	va_end(args);

	sysfs_attr_init(attr);
	attr->name = file->name;
	attr->mode = 0444;
	file->dev_attr.show = weave_text_attr_show;
	err = sysfs_add_file_to_group(&wp->pmu.dev->kobj, attr, group);
	file->added = !err;
	return err;
}

static int weave_sysfs_add_term(struct weave_pmu *wp, struct weave_text_attr *file,
				const struct weave_term_decl *term)
{
	if (term->bits == 1)
		return weave_sysfs_add_file(wp, file, "format", term->name, "", "config1:%u",
					    term->shift);
	return weave_sysfs_add_file(wp, file, "format", term->name, "", "config1:%u-%u",
				    term->shift, term->shift + term->bits - 1);
}

static int weave_sysfs_add_formats(struct weave_pmu *wp)
{
	struct weave_format_attrs *files = &wp->format_attrs;
	unsigned int i;
	int err;

	err = weave_sysfs_add_file(wp, &files->config, "format", "config", "", "config:0-63");
	if (err)
		return err;
	err = weave_sysfs_add_file(wp, &files->config1, "format", "config1", "", "config1:0-63");
	if (err)
		return err;
	err = weave_sysfs_add_file(wp, &files->device_mask, "format", wp->decl.device_term, "",
				   "config2:0-63");
	if (err)
		return err;

	for (i = 0; i < wp->decl.nr_terms; i++) {
		err = weave_sysfs_add_term(wp, &files->terms[i], &wp->decl.terms[i]);
		if (err)
			return err;
	}
	return 0;
}

/* The event's own file comes last, so that perf never finds it without its unit and scale. */
static int weave_sysfs_add_counter(struct weave_pmu *wp, struct weave_counter *counter)
{
	const struct weave_counter_decl *decl = &counter->decl;
	/* A gauge is counted as its integral over time, so one in W has the unit W*s. */
	const char *times_seconds = decl->kind == WEAVE_KIND_GAUGE ? "*s" : "";
	int err;

	if (decl->unit[0]) {
		err = weave_sysfs_add_file(wp, &counter->unit_attr, "events", decl->name, ".unit",
					   "%s%s", decl->unit, times_seconds);
		if (err)
			return err;
	}
	err = weave_sysfs_add_file(wp, &counter->scale_attr, "events", decl->name, ".scale",
				   "1e%d", decl->exponent);
	if (err)
		return err;
	return weave_sysfs_add_file(wp, &counter->event_attr, "events", decl->name, "",
				    "config=0x%x", decl->id);
}

/* caps/ can come and go, because a real provider may follow a simulated one. */
static int weave_sysfs_update_caps(struct weave_pmu *wp)
{
	bool simulated = wp->decl.flags & WEAVE_PMU_SIMULATED;
	int err;

	if (simulated && !wp->has_caps_dir) {
		err = sysfs_create_group(&wp->pmu.dev->kobj, &weave_caps_group);
		if (err)
			return err;
	} else if (!simulated && wp->has_caps_dir) {
		sysfs_remove_group(&wp->pmu.dev->kobj, &weave_caps_group);
	}
	wp->has_caps_dir = simulated;
	return 0;
}

/*
 * Brings the files up to date with the latest declaration. The caller holds
 * weave_registry_lock and wp->lock.
 */
int weave_sysfs_update(struct weave_pmu *wp)
{
	struct weave_counter *counter;
	unsigned long id;
	int err;

	err = weave_sysfs_update_caps(wp);
	if (err)
		return err;
	err = weave_sysfs_add_formats(wp);
	if (err)
		return err;

	xa_for_each(&wp->counters, id, counter) {
		err = weave_sysfs_add_counter(wp, counter);
		if (err)
			return err;
	}
	return 0;
}
