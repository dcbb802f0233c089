// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What perf reads to know a PMU: cpumask, format/, events/ and caps/. */
#include <linux/cpumask.h>
#include <linux/sysfs.h>

#include "pmu.h"

static ssize_t cpumask_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	struct weave_pmu *wp = to_weave_pmu(dev_get_drvdata(dev));
	unsigned int left = READ_ONCE(wp->decl.nr_devices);
	cpumask_var_t mask;
	ssize_t len;
	int cpu;

	if (!zalloc_cpumask_var(&mask, GFP_KERNEL))
		return -ENOMEM;
	for_each_online_cpu(cpu) {
		if (!left--)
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

static const struct attribute_group weave_root_group = { .attrs = weave_root_attrs };
static const struct attribute_group weave_caps_group = { .name = "caps", .attrs = weave_caps_attrs };
static const struct attribute_group weave_format_group = { .name = "format", .attrs = weave_no_attrs };
static const struct attribute_group weave_events_group = { .name = "events", .attrs = weave_no_attrs };

const struct attribute_group *weave_sysfs_groups[] = {
	&weave_root_group,
	&weave_format_group,
	&weave_events_group,
	NULL
};

static ssize_t weave_attr_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%s\n", container_of(attr, struct weave_attr, attr)->text);
}

static __printf(6, 7) int weave_attr_add(struct weave_pmu *wp, struct weave_attr *wa,
					 const char *group, const char *name,
					 const char *suffix, const char *fmt, ...)
{
	va_list args;
	int err;

	if (wa->added)
		return 0;
	snprintf(wa->name, sizeof(wa->name), "%s%s", name, suffix);
	va_start(args, fmt);
	vsnprintf(wa->text, sizeof(wa->text), fmt, args);
	va_end(args);

	sysfs_attr_init(&wa->attr.attr);
	wa->attr.attr.name = wa->name;
	wa->attr.attr.mode = 0444;
	wa->attr.show = weave_attr_show;
	err = sysfs_add_file_to_group(&wp->pmu.dev->kobj, &wa->attr.attr, group);
	wa->added = !err;
	return err;
}

static int weave_sysfs_add_formats(struct weave_pmu *wp)
{
	const struct weave_term_decl *term = wp->decl.terms;
	struct weave_attr *wa = wp->formats;
	unsigned int i;
	int err;

	err = weave_attr_add(wp, wa++, "format", "config", "", "config:0-63");
	err = err ?: weave_attr_add(wp, wa++, "format", "config1", "", "config1:0-63");
	err = err ?: weave_attr_add(wp, wa++, "format", wp->decl.device_term, "", "config2:0-63");
	for (i = 0; !err && i < wp->decl.nr_terms; i++, term++, wa++) {
		if (term->bits == 1)
			err = weave_attr_add(wp, wa, "format", term->name, "", "config1:%u",
					     term->shift);
		else
			err = weave_attr_add(wp, wa, "format", term->name, "", "config1:%u-%u",
					     term->shift, term->shift + term->bits - 1);
	}
	return err;
}

static int weave_sysfs_add_counter(struct weave_pmu *wp, struct weave_counter *counter)
{
	const struct weave_counter_decl *decl = &counter->decl;
	/* As a count, a gauge is its integral over time. */
	const char *integral = decl->kind == WEAVE_KIND_GAUGE ? "*s" : "";
	struct weave_attr *wa = counter->attrs;
	int err = 0;

	if (decl->unit[0])
		err = weave_attr_add(wp, &wa[1], "events", decl->name, ".unit", "%s%s",
				     decl->unit, integral);
	err = err ?: weave_attr_add(wp, &wa[2], "events", decl->name, ".scale", "1e%d",
				    decl->exponent);
	return err ?: weave_attr_add(wp, &wa[0], "events", decl->name, "", "config=0x%x", decl->id);
}

/* Adds whatever the latest declaration brought. Needs the registry's lock. */
int weave_sysfs_update(struct weave_pmu *wp)
{
	bool simulated = wp->decl.flags & WEAVE_PMU_SIMULATED;
	struct weave_counter *counter;
	unsigned long id;
	int err = 0;

	if (simulated && !wp->has_caps)
		err = sysfs_create_group(&wp->pmu.dev->kobj, &weave_caps_group);
	else if (!simulated && wp->has_caps)
		sysfs_remove_group(&wp->pmu.dev->kobj, &weave_caps_group);
	if (err)
		return err;
	wp->has_caps = simulated;

	err = weave_sysfs_add_formats(wp);
	xa_for_each(&wp->counters, id, counter)
		err = err ?: weave_sysfs_add_counter(wp, counter);
	return err;
}
