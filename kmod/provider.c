// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * /dev/weave_pmu: the requests with which a provider declares and feeds a PMU.
 *
 * Everything that a provider sends is copied in and checked here, so the other
 * files can rely on its strings being terminated and its numbers in range.
 * uapi/weave_provide.h describes the protocol.
 */
#include <linux/capability.h>
#include <linux/ctype.h>
#include <linux/module.h>
#include <linux/poll.h>
#include <linux/slab.h>
#include <linux/string.h>
#include <linux/uaccess.h>

#include "channel.h"
#include "provider.h"
#include "registry.h"
#include "timens.h"

/* The limits that uapi/weave_provide.h gives for the fields of a declaration. */
#define WEAVE_MIN_TIMEOUT_MS	100
#define WEAVE_MAX_TIMEOUT_MS	(60 * MSEC_PER_SEC)
#define WEAVE_MAX_TERM_BITS	16
#define WEAVE_MAX_EXPONENT	18

/**
 * struct weave_provider - the state of one open file
 * @declare_lock: serializes declarations, so that only one can succeed
 * @wp: the PMU that this file feeds, or NULL until it has declared one. It is
 *      set only once, so the other requests read it without the lock.
 */
struct weave_provider {
	struct mutex declare_lock;
	struct weave_pmu *wp;
};

/* Text must be printable ASCII, and end within its field. */
static bool weave_text_valid(const char *text, size_t size)
{
	if (strnlen(text, size) == size)
		return false;
	for (; *text; text++)
		if (!isascii(*text) || !isprint(*text))
			return false;
	return true;
}

/* A name must be safe as a file name in sysfs, and be one word to perf's event parser. */
static bool weave_name_valid(const char *name, size_t size)
{
	if (!weave_text_valid(name, size) || !isalpha(*name))
		return false;
	for (; *name; name++)
		if (!isalnum(*name) && *name != '_')
			return false;
	return true;
}

/*
 * Registering a PMU under a name that is taken makes sysfs warn, and a module
 * cannot list the other PMUs to check. So only names that are ours are allowed.
 */
static bool weave_pmu_name_valid(const char *name, size_t size)
{
	return weave_name_valid(name, size) &&
	       (str_has_prefix(name, "weave_") || !strcmp(name, "amdgpu_pmu") ||
		!strcmp(name, "nvgpu_pmu"));
}

/* The names config, config1 and so on belong to perf. */
static bool weave_term_name_valid(const char *name, size_t size)
{
	return weave_name_valid(name, size) && !str_has_prefix(name, "config");
}

static bool weave_term_valid(const struct weave_term_decl *term)
{
	return weave_term_name_valid(term->name, sizeof(term->name)) &&
	       term->bits && term->bits <= WEAVE_MAX_TERM_BITS &&
	       term->shift + term->bits <= BITS_PER_TYPE(u64);
}

/* No two terms may share a name, or a bit of config1. */
static bool weave_terms_valid(const struct weave_pmu_decl *decl)
{
	const struct weave_term_decl *term, *earlier;

	if (decl->nr_terms > WEAVE_MAX_TERMS ||
	    !weave_term_name_valid(decl->device_term, sizeof(decl->device_term)))
		return false;

	for (term = decl->terms; term < decl->terms + decl->nr_terms; term++) {
		if (!weave_term_valid(term) || !strcmp(term->name, decl->device_term))
			return false;
		for (earlier = decl->terms; earlier < term; earlier++)
			if (!strcmp(earlier->name, term->name) ||
			    weave_term_mask(earlier) & weave_term_mask(term))
				return false;
	}
	return true;
}

static bool weave_pmu_decl_valid(const struct weave_pmu_decl *decl)
{
	if (!weave_pmu_name_valid(decl->name, sizeof(decl->name)))
		return false;
	if (decl->flags & ~WEAVE_PMU_SIMULATED || decl->reserved)
		return false;
	if (decl->timeout_ms < WEAVE_MIN_TIMEOUT_MS || decl->timeout_ms > WEAVE_MAX_TIMEOUT_MS)
		return false;
	if (!decl->nr_devices || decl->nr_devices > WEAVE_MAX_DEVICES)
		return false;
	if (!decl->nr_counters || decl->nr_counters > WEAVE_MAX_COUNTERS)
		return false;
	return weave_terms_valid(decl);
}

static bool weave_devices_valid(const struct weave_pmu_decl *decl,
				const struct weave_device_decl *devices)
{
	unsigned int i;

	for (i = 0; i < decl->nr_devices; i++)
		if (!weave_text_valid(devices[i].name, sizeof(devices[i].name)))
			return false;
	return true;
}

static bool weave_counter_valid(const struct weave_pmu_decl *decl,
				const struct weave_counter_decl *counter)
{
	if (!weave_name_valid(counter->name, sizeof(counter->name)) ||
	    !weave_text_valid(counter->unit, sizeof(counter->unit)))
		return false;
	if (counter->kind > WEAVE_KIND_GAUGE || counter->block >= WEAVE_MAX_BLOCKS)
		return false;
	if (counter->exponent < -WEAVE_MAX_EXPONENT || counter->exponent > WEAVE_MAX_EXPONENT)
		return false;
	return !counter->reserved && !(counter->devices & ~weave_all_devices(decl));
}

/* No two counters may share an id or a name. */
static bool weave_counters_valid(const struct weave_pmu_decl *decl,
				 const struct weave_counter_decl *counters)
{
	const struct weave_counter_decl *counter, *earlier;

	for (counter = counters; counter < counters + decl->nr_counters; counter++) {
		if (!weave_counter_valid(decl, counter))
			return false;
		for (earlier = counters; earlier < counter; earlier++)
			if (earlier->id == counter->id || !strcmp(earlier->name, counter->name))
				return false;
		cond_resched();
	}
	return true;
}

/* Copies in and checks the arrays that @decl points to, and attaches to the PMU. */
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

	if (weave_devices_valid(decl, devices) && weave_counters_valid(decl, counters))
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
	if (!IS_ERR(wp)) {
		/* Pairs with weave_provider_pmu(), whose callers must see a complete PMU. */
		smp_store_release(&provider->wp, wp);
	}
	mutex_unlock(&provider->declare_lock);
	return PTR_ERR_OR_ZERO(wp);
}

static struct weave_pmu *weave_provider_pmu(struct file *file)
{
	struct weave_provider *provider = file->private_data;

	/* Pairs with the release in weave_provider_declare(). */
	return smp_load_acquire(&provider->wp);
}

/*
 * A channel can outlive its provider, and the next one may lack its counter or
 * some of its devices. Those are not asked for, and so stay in their gap.
 */
static void weave_fill_wanted_set(struct weave_pmu *wp, struct weave_wanted_set *set)
{
	struct weave_channel *channel;

	lockdep_assert_held(&wp->lock);
	list_for_each_entry(channel, &wp->channels, node) {
		u64 devices = channel->wanted_devices & weave_all_devices(&wp->decl);

		if (!devices || !channel->counter->provided)
			continue;
		set->wanted[set->count++] = (struct weave_wanted) {
			.id = channel->counter->decl.id,
			.config1 = channel->config1,
			.devices = devices,
		};
	}
}

/*
 * The provider fetches the whole set of what is wanted, and not the changes to
 * it. A queue of changes could overflow while the provider is busy.
 */
static int weave_provider_wanted(struct weave_pmu *wp, void __user *arg)
{
	struct weave_wanted_set *set = kvzalloc(sizeof(*set), GFP_KERNEL);
	int err = 0;

	if (!set)
		return -ENOMEM;

	mutex_lock(&wp->lock);
	weave_fill_wanted_set(wp, set);
	WRITE_ONCE(wp->wanted_changed, false);
	mutex_unlock(&wp->lock);

	if (copy_to_user(arg, set, sizeof(*set))) {
		/* The provider did not get the set, so poll() must go on reporting it. */
		WRITE_ONCE(wp->wanted_changed, true);
		err = -EFAULT;
	}
	kvfree(set);
	return err;
}

static bool weave_reading_valid(struct weave_pmu *wp, const struct weave_reading *reading)
{
	struct weave_counter *counter = xa_load(&wp->counters, reading->id);

	return counter && counter->provided && reading->device < wp->decl.nr_devices &&
	       !(reading->flags & ~WEAVE_READING_FAILED);
}

/* All readings are checked before any is added, so that a refused push has no effect. */
static int weave_add_readings(struct weave_pmu *wp, struct weave_reading *readings, u32 count)
{
	u32 i;

	lockdep_assert_held(&wp->lock);
	for (i = 0; i < count; i++)
		if (!weave_reading_valid(wp, &readings[i]))
			return -EINVAL;

	for (i = 0; i < count; i++) {
		readings[i].time = weave_host_time(readings[i].time);
		weave_channel_add_reading(wp, &readings[i]);
		cond_resched();
	}
	return 0;
}

static int weave_provider_push(struct weave_pmu *wp, const void __user *arg)
{
	struct weave_reading *readings;
	struct weave_push push;
	int err;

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
	err = weave_add_readings(wp, readings, push.count);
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
	poll_wait(file, &wp->wanted_wait, wait);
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

struct miscdevice weave_provider_miscdev = {
	.minor	= MISC_DYNAMIC_MINOR,
	.name	= WEAVE_PROVIDE_DEVICE,
	.fops	= &weave_provider_fops,
	.mode	= 0600,
};
