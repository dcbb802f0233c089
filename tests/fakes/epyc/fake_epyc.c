// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Test-only stand-ins for an EPYC's amd_l3, amd_df, power and /dev/hsmp, as on
 * Rome (family 0x17) or Genoa. They have the real format files and numbers of
 * counters, refuse what the real ones refuse, and count known rates for the
 * right encodings and nothing for others.
 */
#include <linux/delay.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/perf_event.h>
#include <linux/uaccess.h>

#include <asm/processor.h>

static unsigned int hsmp_delay_ms;
module_param(hsmp_delay_ms, uint, 0644);

struct fake_pmu {
	struct pmu pmu;
	const char *name;
	unsigned int counters;
	unsigned int used[2];
	u64 switch_began[2];
	u64 (*per_ms)(u64 config);
	const struct attribute_group *groups[4];
};

static bool is_rome(void)
{
	return boot_cpu_data.x86 == 0x17;
}

/* A miss takes 400 cycles on Rome, and 100 ns on Genoa. */
static u64 l3_per_ms(u64 config)
{
	const u64 all_slices = 0x0303c00000000000;

	if (config == 0xff04)
		return 40000;
	if (config == 0x0104)
		return 10000;
	if (is_rome())
		return config == 0x0090 ? 250000 : config == 0x3f9a ? 10000 : 0;
	return config == (all_slices | 0x3fac) ? 10000 : config == (all_slices | 0x3fad) ? 1000 : 0;
}

/* Channel n moves n + 1 thousand lines a ms, so that none can stand for another. */
static u64 df_per_ms(u64 config)
{
	u64 event = (config & 0xff) | (config >> 32 & (is_rome() ? 0xf : 0x3f)) << 8;
	u64 umask = (config >> 8 & 0xff) | (config >> 24 & 0xf) << 8;
	u64 n = event >> 6;

	if (is_rome()) {
		if ((event & 0x3f) != 0x07)
			return 0;
		if (n < 8 && umask == 0x38)
			return 1000 * (n + 1);
		return n >= 0x1f && n < 0x23 && umask == 0x02 ? 500 : 0;
	}
	if ((event & 0x3f) != 0x1f)
		return 0;
	if (n < 12)
		return umask == 0x7fe ? 1000 * (n + 1) : umask == 0xbfe ? 100 :
		       umask == 0x7ff ? 500 : umask == 0xbff ? 50 : 0;
	if (n >= 0x20 && n < 0x24)
		return umask == 0x7fe ? 300 : umask == 0x7ff ? 200 : 0;
	return n >= 0x2d && n < 0x35 && umask == 0xf3e ? 500 : 0;
}

/* 125 W, in units of 2^-32 J. */
static u64 power_per_ms(u64 config)
{
	return config == 2 ? 1ULL << 29 : 0;
}

static struct fake_pmu *to_fake(struct pmu *pmu)
{
	return container_of(pmu, struct fake_pmu, pmu);
}

static int fake_init(struct perf_event *event)
{
	if (event->attr.type != event->pmu->type)
		return -ENOENT;
	return event->cpu < 0 || event->cpu > 1 || is_sampling_event(event) ? -EINVAL : 0;
}

/*
 * perf books a switch of events as running time of those that come in. An
 * emulated switch is slow enough to show in the rates, so they count it too.
 */
static void fake_disable(struct pmu *pmu)
{
	if (smp_processor_id() < 2)
		to_fake(pmu)->switch_began[smp_processor_id()] = ktime_get_mono_fast_ns();
}

static void fake_enable(struct pmu *pmu)
{
	if (smp_processor_id() < 2)
		to_fake(pmu)->switch_began[smp_processor_id()] = 0;
}

static u64 fake_count(struct perf_event *event)
{
	struct fake_pmu *fake = to_fake(event->pmu);

	return mul_u64_u32_div(fake->switch_began[event->cpu] ?: ktime_get_mono_fast_ns(),
			       fake->per_ms(event->attr.config), NSEC_PER_MSEC);
}

static void fake_read(struct perf_event *event)
{
	u64 now = fake_count(event);

	local64_add(now - local64_xchg(&event->hw.prev_count, now), &event->count);
}

static void fake_start(struct perf_event *event, int flags)
{
	local64_set(&event->hw.prev_count, fake_count(event));
}

static void fake_stop(struct perf_event *event, int flags)
{
	fake_read(event);
}

static int fake_add(struct perf_event *event, int flags)
{
	struct fake_pmu *fake = to_fake(event->pmu);

	if (fake->used[event->cpu] == fake->counters)
		return -EBUSY;
	fake->used[event->cpu]++;
	fake_start(event, 0);
	return 0;
}

static void fake_del(struct perf_event *event, int flags)
{
	fake_read(event);
	to_fake(event->pmu)->used[event->cpu]--;
}

static ssize_t text_show(struct device *dev, struct device_attribute *attr, char *page)
{
	return sysfs_emit(page, "%s\n",
			  container_of(attr, struct perf_pmu_events_attr, attr)->event_str);
}

#define FILE(file, text)						\
	(&(&(struct perf_pmu_events_attr) {				\
		.attr = { .attr = { .name = file, .mode = 0444 }, .show = text_show }, \
		.event_str = text,					\
	})->attr.attr)
#define FOLDER(folder, ...)						\
	(&(struct attribute_group) {					\
		.name = folder,						\
		.attrs = (struct attribute *[]) { __VA_ARGS__, NULL },	\
	})

static struct fake_pmu rome[] = {
	{ .name = "amd_l3", .counters = 6, .per_ms = l3_per_ms, .groups = {
		FOLDER(NULL, FILE("cpumask", "0-1")),
		FOLDER("format", FILE("event", "config:0-7"), FILE("umask", "config:8-15"),
		       FILE("slicemask", "config:48-51"), FILE("threadmask", "config:56-63")) } },
	{ .name = "amd_df", .counters = 4, .per_ms = df_per_ms, .groups = {
		FOLDER(NULL, FILE("cpumask", "0")),
		FOLDER("format", FILE("event", "config:0-7,32-35,59-60"),
		       FILE("umask", "config:8-15")) } },
};

static struct fake_pmu genoa[] = {
	{ .name = "amd_l3", .counters = 6, .per_ms = l3_per_ms, .groups = {
		FOLDER(NULL, FILE("cpumask", "0-1")),
		FOLDER("format", FILE("event", "config:0-7"), FILE("umask", "config:8-15"),
		       FILE("coreid", "config:42-44"), FILE("enallslices", "config:46"),
		       FILE("enallcores", "config:47"), FILE("sliceid", "config:48-50"),
		       FILE("threadmask", "config:56-57")) } },
	{ .name = "amd_df", .counters = 16, .per_ms = df_per_ms, .groups = {
		FOLDER(NULL, FILE("cpumask", "0")),
		FOLDER("format", FILE("event", "config:0-7,32-37"),
		       FILE("umask", "config:8-15,24-27")) } },
};

static struct fake_pmu power = {
	.name = "power", .counters = 1, .per_ms = power_per_ms, .groups = {
		FOLDER(NULL, FILE("cpumask", "0")),
		FOLDER("format", FILE("event", "config:0-7")),
		FOLDER("events", FILE("energy-pkg", "event=0x02"), FILE("energy-pkg.unit", "Joules"),
		       FILE("energy-pkg.scale", "2.3283064365386962890625e-10")) },
};

struct hsmp_message {
	u32 id;
	u16 nr_args;
	u16 nr_answers;
	u32 words[8];
	u16 socket;
};

/* This firmware knows no C0 residency (0x11). */
static long hsmp_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	static const u32 answers[][2] = {
		[0x04] = { 125000 }, [0x06] = { 360000 }, [0x0b] = { 1 }, [0x0f] = { 1800, 2400 },
		[0x10] = { 3700 }, [0x14] = { 460 << 20 | 92 << 8 | 20 },
	};
	struct hsmp_message message;

	if (cmd != _IOWR(0xf8, 0, struct hsmp_message) ||
	    copy_from_user(&message, (void __user *)arg, sizeof(message)))
		return -EINVAL;
	WARN(file->f_mode & FMODE_WRITE, "/dev/hsmp was opened for writing\n");
	msleep(hsmp_delay_ms);
	if (message.id >= ARRAY_SIZE(answers) || !answers[message.id][0])
		return -ENOMSG;
	if (message.socket || message.nr_args || message.nr_answers != 1 + !!answers[message.id][1])
		return -EINVAL;
	memcpy(message.words, answers[message.id], sizeof(answers[0]));
	return copy_to_user((void __user *)arg, &message, sizeof(message)) ? -EFAULT : 0;
}

static const struct file_operations hsmp_fops = {
	.owner = THIS_MODULE,
	.unlocked_ioctl = hsmp_ioctl,
};

static struct miscdevice hsmp = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "hsmp",
	.fops = &hsmp_fops,
};

static int fake_register(struct fake_pmu *fake)
{
	fake->pmu = (struct pmu) {
		.module = THIS_MODULE,
		.task_ctx_nr = perf_invalid_context,
		.capabilities = PERF_PMU_CAP_NO_EXCLUDE | PERF_PMU_CAP_NO_INTERRUPT,
		.attr_groups = fake->groups,
		/* Leaves an emulated guest time for other work than switching events. */
		.hrtimer_interval_ms = 10,
		.pmu_disable = fake_disable,
		.pmu_enable = fake_enable,
		.event_init = fake_init,
		.add = fake_add,
		.del = fake_del,
		.start = fake_start,
		.stop = fake_stop,
		.read = fake_read,
	};
	return perf_pmu_register(&fake->pmu, fake->name, -1);
}

/* It stays until the guest ends, and a failure ends the test. */
static int __init fake_epyc_init(void)
{
	struct fake_pmu *pmus = is_rome() ? rome : genoa;

	WARN_ON(fake_register(&pmus[0]) || fake_register(&pmus[1]) || fake_register(&power) ||
		misc_register(&hsmp));
	return 0;
}
module_init(fake_epyc_init);

MODULE_DESCRIPTION("Stand-ins for an EPYC's uncore, for perf-weave's tests");
MODULE_LICENSE("Dual MIT/GPL");
