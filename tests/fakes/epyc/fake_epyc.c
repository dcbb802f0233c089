// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A module for test guests, which pretends that the machine is an AMD EPYC.
 *
 * It registers the PMUs amd_l3, amd_df and power, and creates /dev/hsmp. They
 * look like those of Rome if the guest's CPU is of family 0x17, and otherwise
 * like those of Genoa. The PMUs have the real format files and numbers of
 * counters, and refuse sampling and per-task events as the real ones do.
 *
 * An event with a correct encoding counts at a fixed rate, and any other event
 * counts nothing. So tests/epyc can tell from the rates whether perf-weave opened
 * the right events and scaled them properly.
 */
#include <linux/bitfield.h>
#include <linux/delay.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/perf_event.h>
#include <linux/uaccess.h>

#include <asm/processor.h>

/* Events can be opened on CPUs 0 and 1, each of which stands for one L3 cache. */
#define FAKE_NR_CPUS	2

/* How long each request to /dev/hsmp takes. Tests set it to imitate slow firmware. */
static unsigned int hsmp_delay_ms;
module_param(hsmp_delay_ms, uint, 0644);

/**
 * struct fake_pmu - one of the imitated PMUs
 * @pmu: the perf core's part
 * @name: its name in sysfs
 * @nr_counters: how many events each CPU can count at once
 * @nr_used: how many each CPU is counting now
 * @disabled_at: when the core disabled the PMU on each CPU, or 0 if it is enabled
 * @counts_per_ms: gives the rate of the event with that config
 * @attr_groups: its files in sysfs, ending with NULL
 */
struct fake_pmu {
	struct pmu pmu;
	const char *name;
	unsigned int nr_counters;
	unsigned int nr_used[FAKE_NR_CPUS];
	u64 disabled_at[FAKE_NR_CPUS];
	u64 (*counts_per_ms)(u64 config);
	const struct attribute_group *attr_groups[4];
};

static bool is_rome(void)
{
	return boot_cpu_data.x86 == 0x17;
}

/* The configs of amd_l3's events, which have the umask in bits 8-15 and the event below it. */
#define L3_ACCESSES			0xff04
#define L3_MISSES			0x0104
#define ROME_L3_LATENCY			0x0090	/* in units of 16 cycles */
#define ROME_L3_LATENCY_REQUESTS	0x3f9a
#define GENOA_L3_ALL_SLICES		0x0303c00000000000	/* and all cores and threads */
#define GENOA_L3_LATENCY		(GENOA_L3_ALL_SLICES | 0x3fac)	/* in units of 10 ns */
#define GENOA_L3_LATENCY_REQUESTS	(GENOA_L3_ALL_SLICES | 0x3fad)

/* A quarter of all accesses miss. A miss takes 400 cycles on Rome, and 100 ns on Genoa. */
static u64 l3_counts_per_ms(u64 config)
{
	switch (config) {
	case L3_ACCESSES:
		return 40000;
	case L3_MISSES:
		return 10000;
	case ROME_L3_LATENCY:
		return is_rome() ? 250000 : 0;
	case ROME_L3_LATENCY_REQUESTS:
		return is_rome() ? 10000 : 0;
	case GENOA_L3_LATENCY:
		return is_rome() ? 0 : 10000;
	case GENOA_L3_LATENCY_REQUESTS:
		return is_rome() ? 0 : 1000;
	default:
		return 0;
	}
}

/*
 * amd_df counts on the Data Fabric, which joins the memory channels, the PCIe
 * roots and the xGMI links between sockets. The upper bits of an event's number
 * say which of these ports to count on, and the lower bits say what to count.
 */
#define DF_EVENT_PORT		GENMASK_ULL(13, 6)
#define DF_EVENT_KIND		GENMASK_ULL(5, 0)

#define ROME_DF_KIND_DATA	0x07
#define ROME_DF_UMASK_DRAM	0x38
#define ROME_DF_UMASK_XGMI_OUT	0x02

#define GENOA_DF_KIND_DATA		0x1f
#define GENOA_DF_UMASK_LOCAL_READ	0x7fe
#define GENOA_DF_UMASK_LOCAL_WRITE	0x7ff
#define GENOA_DF_UMASK_REMOTE_READ	0xbfe
#define GENOA_DF_UMASK_REMOTE_WRITE	0xbff
#define GENOA_DF_UMASK_XGMI_OUT		0xf3e

/* Each memory channel has its own rate, so reading one in place of another changes the sum. */
static u64 dram_channel_counts_per_ms(u64 channel)
{
	return 1000 * (channel + 1);
}

static u64 rome_df_counts_per_ms(u64 port, u64 umask)
{
	bool is_dram_channel = port < 8;
	bool is_xgmi_link = port >= 0x1f && port < 0x23;

	if (is_dram_channel && umask == ROME_DF_UMASK_DRAM)
		return dram_channel_counts_per_ms(port);
	if (is_xgmi_link && umask == ROME_DF_UMASK_XGMI_OUT)
		return 500;
	return 0;
}

static u64 genoa_df_counts_per_ms(u64 port, u64 umask)
{
	bool is_dram_channel = port < 12;
	bool is_pcie_root = port >= 0x20 && port < 0x24;
	bool is_xgmi_link = port >= 0x2d && port < 0x35;

	if (is_dram_channel && umask == GENOA_DF_UMASK_LOCAL_READ)
		return dram_channel_counts_per_ms(port);
	if (is_dram_channel && umask == GENOA_DF_UMASK_REMOTE_READ)
		return 100;
	if (is_dram_channel && umask == GENOA_DF_UMASK_LOCAL_WRITE)
		return 500;
	if (is_dram_channel && umask == GENOA_DF_UMASK_REMOTE_WRITE)
		return 50;
	if (is_pcie_root && umask == GENOA_DF_UMASK_LOCAL_READ)
		return 300;
	if (is_pcie_root && umask == GENOA_DF_UMASK_LOCAL_WRITE)
		return 200;
	if (is_xgmi_link && umask == GENOA_DF_UMASK_XGMI_OUT)
		return 500;
	return 0;
}

/* The event's number and its umask are each split in two, as the format files below say. */
static u64 df_counts_per_ms(u64 config)
{
	u64 event_high = is_rome() ? FIELD_GET(GENMASK_ULL(35, 32), config) :
				     FIELD_GET(GENMASK_ULL(37, 32), config);
	u64 umask_high = FIELD_GET(GENMASK_ULL(27, 24), config);
	u64 event = event_high << 8 | FIELD_GET(GENMASK_ULL(7, 0), config);
	u64 umask = umask_high << 8 | FIELD_GET(GENMASK_ULL(15, 8), config);
	u64 port = FIELD_GET(DF_EVENT_PORT, event);
	u64 kind = FIELD_GET(DF_EVENT_KIND, event);

	if (is_rome())
		return kind == ROME_DF_KIND_DATA ? rome_df_counts_per_ms(port, umask) : 0;
	return kind == GENOA_DF_KIND_DATA ? genoa_df_counts_per_ms(port, umask) : 0;
}

#define POWER_ENERGY_PKG	2

/* The package draws 125 W, which is 1/8 J each ms. One count is 2^-32 J. */
static u64 power_counts_per_ms(u64 config)
{
	return config == POWER_ENERGY_PKG ? (1ULL << 32) / 8 : 0;
}

static struct fake_pmu *to_fake(struct pmu *pmu)
{
	return container_of(pmu, struct fake_pmu, pmu);
}

static int fake_event_init(struct perf_event *event)
{
	if (event->attr.type != event->pmu->type)
		return -ENOENT;
	if (event->cpu < 0 || event->cpu >= FAKE_NR_CPUS || is_sampling_event(event))
		return -EINVAL;
	return 0;
}

/*
 * The core disables the PMU while it swaps multiplexed events, and credits the
 * time that this takes to the incoming events as running time. In an emulated
 * guest that time is long enough to lower their rates, unless they count during
 * it. So the counters' clock stands still while the PMU is disabled: outgoing
 * events stop, and incoming events start, at the moment when the swap began.
 */
static void fake_pmu_disable(struct pmu *pmu)
{
	int cpu = smp_processor_id();

	if (cpu < FAKE_NR_CPUS)
		to_fake(pmu)->disabled_at[cpu] = ktime_get_mono_fast_ns();
}

static void fake_pmu_enable(struct pmu *pmu)
{
	int cpu = smp_processor_id();

	if (cpu < FAKE_NR_CPUS)
		to_fake(pmu)->disabled_at[cpu] = 0;
}

/* Returns what a counter would show that had counted this event ever since boot. */
static u64 fake_count(struct perf_event *event)
{
	struct fake_pmu *fake = to_fake(event->pmu);
	u64 now_ns = fake->disabled_at[event->cpu] ?: ktime_get_mono_fast_ns();

	return mul_u64_u32_div(now_ns, fake->counts_per_ms(event->attr.config), NSEC_PER_MSEC);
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

	if (fake->nr_used[event->cpu] == fake->nr_counters)
		return -EBUSY;
	fake->nr_used[event->cpu]++;
	fake_start(event, 0);
	return 0;
}

static void fake_del(struct perf_event *event, int flags)
{
	fake_read(event);
	to_fake(event->pmu)->nr_used[event->cpu]--;
}

static ssize_t text_show(struct device *dev, struct device_attribute *attr, char *page)
{
	return sysfs_emit(page, "%s\n",
			  container_of(attr, struct perf_pmu_events_attr, attr)->event_str);
}

/* A read-only sysfs file with fixed text, as a struct attribute pointer. */
#define SYSFS_FILE(file_name, text)					\
	(&(&(struct perf_pmu_events_attr) {				\
		.attr = {						\
			.attr = { .name = file_name, .mode = 0444 },	\
			.show = text_show,				\
		},							\
		.event_str = text,					\
	})->attr.attr)

/* A directory of such files. If its name is NULL, they go in the PMU's own directory. */
#define SYSFS_DIR(dir_name, ...)					\
	(&(struct attribute_group) {					\
		.name = dir_name,					\
		.attrs = (struct attribute *[]) { __VA_ARGS__, NULL },	\
	})

static struct fake_pmu rome_l3 = {
	.name = "amd_l3",
	.nr_counters = 6,
	.counts_per_ms = l3_counts_per_ms,
	.attr_groups = {
		SYSFS_DIR(NULL, SYSFS_FILE("cpumask", "0-1")),
		SYSFS_DIR("format",
			  SYSFS_FILE("event", "config:0-7"),
			  SYSFS_FILE("umask", "config:8-15"),
			  SYSFS_FILE("slicemask", "config:48-51"),
			  SYSFS_FILE("threadmask", "config:56-63")),
	},
};

static struct fake_pmu rome_df = {
	.name = "amd_df",
	.nr_counters = 4,
	.counts_per_ms = df_counts_per_ms,
	.attr_groups = {
		SYSFS_DIR(NULL, SYSFS_FILE("cpumask", "0")),
		SYSFS_DIR("format",
			  SYSFS_FILE("event", "config:0-7,32-35,59-60"),
			  SYSFS_FILE("umask", "config:8-15")),
	},
};

static struct fake_pmu genoa_l3 = {
	.name = "amd_l3",
	.nr_counters = 6,
	.counts_per_ms = l3_counts_per_ms,
	.attr_groups = {
		SYSFS_DIR(NULL, SYSFS_FILE("cpumask", "0-1")),
		SYSFS_DIR("format",
			  SYSFS_FILE("event", "config:0-7"),
			  SYSFS_FILE("umask", "config:8-15"),
			  SYSFS_FILE("coreid", "config:42-44"),
			  SYSFS_FILE("enallslices", "config:46"),
			  SYSFS_FILE("enallcores", "config:47"),
			  SYSFS_FILE("sliceid", "config:48-50"),
			  SYSFS_FILE("threadmask", "config:56-57")),
	},
};

static struct fake_pmu genoa_df = {
	.name = "amd_df",
	.nr_counters = 16,
	.counts_per_ms = df_counts_per_ms,
	.attr_groups = {
		SYSFS_DIR(NULL, SYSFS_FILE("cpumask", "0")),
		SYSFS_DIR("format",
			  SYSFS_FILE("event", "config:0-7,32-37"),
			  SYSFS_FILE("umask", "config:8-15,24-27")),
	},
};

static struct fake_pmu power = {
	.name = "power",
	.nr_counters = 1,
	.counts_per_ms = power_counts_per_ms,
	.attr_groups = {
		SYSFS_DIR(NULL, SYSFS_FILE("cpumask", "0")),
		SYSFS_DIR("format",
			  SYSFS_FILE("event", "config:0-7")),
		SYSFS_DIR("events",
			  SYSFS_FILE("energy-pkg", "event=0x02"),
			  SYSFS_FILE("energy-pkg.unit", "Joules"),
			  SYSFS_FILE("energy-pkg.scale", "2.3283064365386962890625e-10")),
	},
};

/*
 * HSMP is the mailbox through which an EPYC's firmware reports power and clocks.
 * The message and its ids are those of <asm/amd_hsmp.h>.
 */
struct hsmp_message {
	u32 msg_id;
	u16 num_args;
	u16 response_sz;
	u32 args[8];	/* holds the response on return */
	u16 sock_ind;
};

#define HSMP_IOCTL_CMD			_IOWR(0xf8, 0, struct hsmp_message)

#define HSMP_GET_SOCKET_POWER		0x04
#define HSMP_GET_SOCKET_POWER_LIMIT	0x06
#define HSMP_GET_PROC_HOT		0x0b
#define HSMP_GET_FCLK_MCLK		0x0f
#define HSMP_GET_CCLK_THROTTLE_LIMIT	0x10
#define HSMP_GET_DDR_BANDWIDTH		0x14

struct hsmp_response {
	u16 nr_words;
	u32 words[2];
};

/* HSMP_GET_C0_PERCENT (0x11) is left out, to test a message that the firmware does not know. */
static const struct hsmp_response hsmp_responses[] = {
	/* Power is in mW, and clocks are in MHz. */
	[HSMP_GET_SOCKET_POWER]		= { .nr_words = 1, .words = { 125000 } },
	[HSMP_GET_SOCKET_POWER_LIMIT]	= { .nr_words = 1, .words = { 360000 } },
	[HSMP_GET_PROC_HOT]		= { .nr_words = 1, .words = { 1 } },
	[HSMP_GET_FCLK_MCLK]		= { .nr_words = 2, .words = { 1800, 2400 } },
	[HSMP_GET_CCLK_THROTTLE_LIMIT]	= { .nr_words = 1, .words = { 3700 } },
	/* Of a possible 460 GB/s, 92 are in use, which is 20 %. */
	[HSMP_GET_DDR_BANDWIDTH]	= { .nr_words = 1, .words = { 460 << 20 | 92 << 8 | 20 } },
};

static long hsmp_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	const struct hsmp_response *response;
	void __user *argp = (void __user *)arg;
	struct hsmp_message message;

	if (cmd != HSMP_IOCTL_CMD || copy_from_user(&message, argp, sizeof(message)))
		return -EINVAL;

	/* Write access would allow changing a real machine's limits, so it fails the test. */
	WARN(file->f_mode & FMODE_WRITE, "/dev/hsmp was opened for writing\n");
	msleep(hsmp_delay_ms);

	if (message.msg_id >= ARRAY_SIZE(hsmp_responses))
		return -ENOMSG;
	response = &hsmp_responses[message.msg_id];
	if (!response->nr_words)
		return -ENOMSG;

	/* There is one socket, and none of these messages takes arguments. */
	if (message.sock_ind || message.num_args || message.response_sz != response->nr_words)
		return -EINVAL;

	memcpy(message.args, response->words, sizeof(response->words));
	return copy_to_user(argp, &message, sizeof(message)) ? -EFAULT : 0;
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
		.attr_groups = fake->attr_groups,
		/* At the default interval, an emulated guest would do little but swap events. */
		.hrtimer_interval_ms = 10,
		.pmu_disable = fake_pmu_disable,
		.pmu_enable = fake_pmu_enable,
		.event_init = fake_event_init,
		.add = fake_add,
		.del = fake_del,
		.start = fake_start,
		.stop = fake_stop,
		.read = fake_read,
	};
	return perf_pmu_register(&fake->pmu, fake->name, -1);
}

/*
 * Nothing is ever unregistered. The module stays loaded until the guest shuts
 * down, and if a step fails here, the warning fails the test.
 */
static int __init fake_epyc_init(void)
{
	struct fake_pmu *l3 = is_rome() ? &rome_l3 : &genoa_l3;
	struct fake_pmu *df = is_rome() ? &rome_df : &genoa_df;

	WARN_ON(fake_register(l3) || fake_register(df) || fake_register(&power) ||
		misc_register(&hsmp));
	return 0;
}
module_init(fake_epyc_init);

MODULE_DESCRIPTION("Stand-ins for an EPYC's uncore, for perf-weave's tests");
MODULE_LICENSE("Dual MIT/GPL");
