// SPDX-License-Identifier: GPL-2.0 OR MIT
/* /dev/weave_pmu: copies in what a provider sends, and trusts none of it. */
#include <linux/capability.h>
#include <linux/ctype.h>
#include <linux/module.h>
#include <linux/poll.h>
#include <linux/slab.h>
#include <linux/string.h>
#include <linux/uaccess.h>

#include "devices.h"
#include "pmu.h"

/**
 * struct weave_provider - one open file
 * @declare_lock: lets one declaration through
 * @wp: set once, by the declaration
 */
struct weave_provider {
	struct mutex declare_lock;
	struct weave_pmu *wp;
};

static bool weave_text_valid(const char *text, size_t size)
{
	if (strnlen(text, size) == size)
		return false;
	for (; *text; text++)
		if (!isascii(*text) || !isprint(*text))
			return false;
	return true;
}

/* Safe as a file name, and one word to perf's parser. */
static bool weave_name_valid(const char *name, size_t size)
{
	if (!weave_text_valid(name, size) || !isalpha(*name))
		return false;
	for (; *name; name++)
		if (!isalnum(*name) && *name != '_')
			return false;
	return true;
}

/* A module cannot list the other PMUs, and a clash in sysfs is a kernel warning. */
static bool weave_pmu_name_valid(const char *name, size_t size)
{
	return weave_name_valid(name, size) &&
	       (str_has_prefix(name, "weave_") || !strcmp(name, "amdgpu_pmu") ||
		!strcmp(name, "nvgpu_pmu"));
}

static bool weave_term_name_valid(const char *name, size_t size)
{
	return weave_name_valid(name, size) && !str_has_prefix(name, "config");
}

static bool weave_terms_valid(const struct weave_pmu_decl *decl)
{
	const struct weave_term_decl *term, *other;
	u64 used = 0, mask;

	if (decl->nr_terms > WEAVE_MAX_TERMS ||
	    !weave_term_name_valid(decl->device_term, sizeof(decl->device_term)))
		return false;

	for (term = decl->terms; term < decl->terms + decl->nr_terms; term++) {
		if (!weave_term_name_valid(term->name, sizeof(term->name)) ||
		    !strcmp(term->name, decl->device_term) ||
		    !term->bits || term->bits > 16 || term->shift + term->bits > 64)
			return false;
		for (other = decl->terms; other < term; other++)
			if (!strcmp(other->name, term->name))
				return false;
		mask = GENMASK_ULL(term->shift + term->bits - 1, term->shift);
		if (used & mask)
			return false;
		used |= mask;
	}
	return true;
}

static bool weave_pmu_decl_valid(const struct weave_pmu_decl *decl)
{
	return weave_pmu_name_valid(decl->name, sizeof(decl->name)) &&
	       !(decl->flags & ~WEAVE_PMU_SIMULATED) && !decl->reserved &&
	       decl->timeout_ms >= 100 && decl->timeout_ms <= 60 * MSEC_PER_SEC &&
	       decl->nr_devices && decl->nr_devices <= WEAVE_MAX_DEVICES &&
	       decl->nr_counters && decl->nr_counters <= WEAVE_MAX_COUNTERS &&
	       weave_terms_valid(decl);
}

static bool weave_tables_valid(const struct weave_pmu_decl *decl,
			       const struct weave_device_decl *devices,
			       const struct weave_counter_decl *counters)
{
	const struct weave_counter_decl *c, *other;
	unsigned int i;

	for (i = 0; i < decl->nr_devices; i++)
		if (!weave_text_valid(devices[i].name, sizeof(devices[i].name)))
			return false;

	for (c = counters; c < counters + decl->nr_counters; c++) {
		if (!weave_name_valid(c->name, sizeof(c->name)) ||
		    !weave_text_valid(c->unit, sizeof(c->unit)) || c->kind > WEAVE_KIND_GAUGE ||
		    c->block >= WEAVE_MAX_BLOCKS || c->exponent < -18 || c->exponent > 18 ||
		    c->reserved || c->devices & ~GENMASK_ULL(decl->nr_devices - 1, 0))
			return false;
		for (other = counters; other < c; other++)
			if (other->id == c->id || !strcmp(other->name, c->name))
				return false;
		cond_resched();
	}
	return true;
}

static struct weave_pmu *weave_provider_attach(const struct weave_pmu_decl *decl)
{
	struct weave_counter_decl *counters;
	struct weave_device_decl *devices;
	struct weave_pmu *wp;

	devices = memdup_user(u64_to_user_ptr(decl->devices), decl->nr_devices * sizeof(*devices));
	if (IS_ERR(devices))
		return ERR_CAST(devices);
	counters = vmemdup_user(u64_to_user_ptr(decl->counters),
				decl->nr_counters * sizeof(*counters));
	if (IS_ERR(counters)) {
		kfree(devices);
		return ERR_CAST(counters);
	}

	if (weave_tables_valid(decl, devices, counters))
		wp = weave_registry_attach(decl, devices, counters);
	else
		wp = ERR_PTR(-EINVAL);
	kvfree(counters);
	kfree(devices);
	return wp;
}

static int weave_provider_declare(struct weave_provider *provider, const void __user *arg)
{
	struct weave_pmu_decl decl;
	struct weave_pmu *wp;

	if (copy_from_user(&decl, arg, sizeof(decl)))
		return -EFAULT;
	if (!weave_pmu_decl_valid(&decl))
		return -EINVAL;

	if (mutex_lock_killable(&provider->declare_lock))
		return -EINTR;
	wp = provider->wp ? ERR_PTR(-EBUSY) : weave_provider_attach(&decl);
	if (!IS_ERR(wp))
		smp_store_release(&provider->wp, wp);	/* pairs with weave_provider_pmu() */
	mutex_unlock(&provider->declare_lock);
	return PTR_ERR_OR_ZERO(wp);
}

static struct weave_pmu *weave_provider_pmu(struct file *file)
{
	struct weave_provider *provider = file->private_data;

	return smp_load_acquire(&provider->wp);	/* pairs with weave_provider_declare() */
}

static int weave_provider_wanted(struct weave_pmu *wp, void __user *arg)
{
	struct weave_wanted_set *set = kvzalloc(sizeof(*set), GFP_KERNEL);
	struct weave_channel *channel;
	int err = 0;

	if (!set)
		return -ENOMEM;

	mutex_lock(&wp->lock);
	list_for_each_entry(channel, &wp->channels, node) {
		/* What only an earlier provider had stays in its gap. */
		u64 devices = channel->wanted & GENMASK_ULL(wp->decl.nr_devices - 1, 0);

		if (devices && channel->counter->served)
			set->wanted[set->count++] = (struct weave_wanted) {
				.id = channel->counter->decl.id,
				.config1 = channel->config1,
				.devices = devices,
			};
	}
	WRITE_ONCE(wp->wanted_changed, false);
	mutex_unlock(&wp->lock);

	if (copy_to_user(arg, set, sizeof(*set))) {
		WRITE_ONCE(wp->wanted_changed, true);
		err = -EFAULT;
	}
	kvfree(set);
	return err;
}

static bool weave_reading_valid(struct weave_pmu *wp, const struct weave_reading *reading)
{
	struct weave_counter *counter = xa_load(&wp->counters, reading->id);

	return counter && counter->served && reading->device < wp->decl.nr_devices &&
	       !(reading->flags & ~WEAVE_READING_FAILED);
}

/* A batch with a bad reading is refused whole. */
static int weave_provider_push(struct weave_pmu *wp, const void __user *arg)
{
	struct weave_reading *readings;
	struct weave_push push;
	int err = 0;
	u32 i;

	if (copy_from_user(&push, arg, sizeof(push)))
		return -EFAULT;
	if (push.count > WEAVE_MAX_READINGS || push.reserved)
		return -EINVAL;
	if (!push.count)
		return 0;
	readings = vmemdup_user(u64_to_user_ptr(push.readings), push.count * sizeof(*readings));
	if (IS_ERR(readings))
		return PTR_ERR(readings);

	mutex_lock(&wp->lock);
	for (i = 0; !err && i < push.count; i++)
		if (!weave_reading_valid(wp, &readings[i]))
			err = -EINVAL;
	for (i = 0; !err && i < push.count; i++) {
		readings[i].time = weave_host_time(readings[i].time);
		weave_channel_feed(wp, &readings[i]);
		cond_resched();
	}
	mutex_unlock(&wp->lock);
	kvfree(readings);
	return err;
}

static long weave_provider_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	struct weave_pmu *wp = weave_provider_pmu(file);
	void __user *argp = (void __user *)arg;

	switch (cmd) {
	case WEAVE_IOC_DECLARE:
		return weave_provider_declare(file->private_data, argp);
	case WEAVE_IOC_WANTED:
		return wp ? weave_provider_wanted(wp, argp) : -ENXIO;
	case WEAVE_IOC_PUSH:
		return wp ? weave_provider_push(wp, argp) : -ENXIO;
	default:
		return -ENOTTY;
	}
}

static __poll_t weave_provider_poll(struct file *file, poll_table *wait)
{
	struct weave_pmu *wp = weave_provider_pmu(file);

	if (!wp)
		return EPOLLERR;
	poll_wait(file, &wp->wait, wait);
	return READ_ONCE(wp->wanted_changed) ? EPOLLIN | EPOLLRDNORM : 0;
}

static int weave_provider_open(struct inode *inode, struct file *file)
{
	struct weave_provider *provider;

	if (!capable(CAP_SYS_ADMIN))
		return -EPERM;
	provider = kzalloc(sizeof(*provider), GFP_KERNEL);
	if (!provider)
		return -ENOMEM;
	mutex_init(&provider->declare_lock);
	file->private_data = provider;
	return nonseekable_open(inode, file);
}

static int weave_provider_release(struct inode *inode, struct file *file)
{
	struct weave_provider *provider = file->private_data;

	if (provider->wp)
		weave_registry_detach(provider->wp);
	kfree(provider);
	return 0;
}

static const struct file_operations weave_provider_fops = {
	.owner		= THIS_MODULE,
	.open		= weave_provider_open,
	.release	= weave_provider_release,
	.poll		= weave_provider_poll,
	.unlocked_ioctl	= weave_provider_ioctl,
	.compat_ioctl	= compat_ptr_ioctl,
};

struct miscdevice weave_provider_device = {
	.minor	= MISC_DYNAMIC_MINOR,
	.name	= WEAVE_PROVIDE_DEVICE,
	.fops	= &weave_provider_fops,
	.mode	= 0600,
};
