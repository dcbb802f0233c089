// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The perf core's callbacks. Events are per CPU only, and cannot filter by
 * privilege level: a device knows neither tasks nor rings.
 *
 *   perf stat -a -e amdgpu_pmu/grbm_count/
 *   perf record -a -e amdgpu_pmu/grbm_count,gpus=0x2/ -c 1000000
 *
 * perf_event_overflow() is not exported, so a timer hands the increase to
 * perf_tp_event() with a list that holds just our event. The core then does
 * the counting, periods and throttling, as for any software event.
 */
#include <linux/cpu.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/trace_events.h>

#include <asm/irq_regs.h>

#include "compat.h"
#include "pmu.h"

/* Readings arrive in batches, so a faster timer would find nothing new. */
#define WEAVE_MIN_TICK_NS	NSEC_PER_MSEC

/*
 * One reading may hold hundreds of periods. The core throttles such a burst,
 * and on an idle CPU no scheduler tick comes to unthrottle it. So periods go to
 * it one by one, and below its default limit of 100 a ms. A backlog that is huge,
 * or large and still growing, means that the period is too small: the core then
 * gets it all, throttles, and says so in the recording.
 */
#define WEAVE_PERIODS_PER_TICK	64
#define WEAVE_LARGE_BACKLOG	(WEAVE_PERIODS_PER_TICK * 16)
#define WEAVE_HUGE_BACKLOG	(WEAVE_PERIODS_PER_TICK * 1000)

/**
 * struct weave_event - our state for one perf event
 * @event: the perf event
 * @channel: NULL if none of the selected devices falls to this CPU
 * @devices: those that it counts, fixed at open
 * @home_cpu: where it was opened
 * @timed: opened with a frequency: one sample a tick, weighted by the increase
 * @tick: the timer's interval
 * @timer: runs while a sampling event is scheduled in
 * @self: the list given to perf_tp_event()
 * @backlog: increase not yet handed to the core
 * @arrears: periods of it that were left when the last increase came
 * @recorded: it samples, or is read in its group leader's samples
 */
struct weave_event {
	struct perf_event *event;
	struct weave_channel *channel;
	u64 devices;
	int home_cpu;
	bool timed;
	ktime_t tick;
	struct hrtimer timer;
	struct hlist_head self;
	u64 backlog;
	u64 arrears;
	bool recorded;
};

static u64 weave_event_take_increase(struct weave_event *we)
{
	local64_t *prev_count = &we->event->hw.prev_count;
	u64 prev, now;

	/* BPF can read from NMI context. */
	do {
		prev = local64_read(prev_count);
		now = weave_channel_total(we->channel, we->devices);
	} while (local64_cmpxchg(prev_count, prev, now) != prev);
	return now - prev;
}

static void weave_event_hand_over(struct weave_event *we, u64 amount, struct pt_regs *regs)
{
	/*
	 * perf_trace_buf_alloc()'s buffers exist only while a tracepoint is
	 * open. Raw data and its u32 size must make a multiple of 8 bytes.
	 */
	struct {
		struct trace_entry entry;
		u32 padding;
	} record = {};
	int rctx = perf_swevent_get_recursion_context();

	if (rctx < 0)
		return;
	we->backlog -= amount;
	rcu_read_lock();
	perf_tp_event(0, amount, &record, sizeof(record), regs, &we->self, rctx, NULL);
	rcu_read_unlock();
}

/* Adds to the backlog, and returns whether sampling is falling behind. */
static bool weave_event_collect(struct weave_event *we)
{
	u64 increase = weave_event_take_increase(we);
	u64 before = we->arrears;

	if (!increase)
		return false;
	we->arrears = div64_u64(we->backlog, we->event->hw.sample_period);
	we->backlog += increase;
	return before >= WEAVE_LARGE_BACKLOG && we->arrears > before;
}

static void weave_event_sample(struct weave_event *we, bool behind, struct pt_regs *regs)
{
	struct hw_perf_event *hwc = &we->event->hw;
	u64 all = min_t(u64, we->backlog, S64_MAX / 2);
	u64 periods = div64_u64(all, hwc->sample_period);

	if (!periods)
		return;
	if (we->timed) {
		/* Exactly one overflow, also where samples carry no period. */
		hwc->last_period = all;
		local64_set(&hwc->period_left, -all);
	}
	if (we->timed || we->event->attr.sample_type & PERF_SAMPLE_PERIOD ||
	    behind || periods >= WEAVE_HUGE_BACKLOG) {
		weave_event_hand_over(we, all, regs);
		return;
	}
	for (periods = min_t(u64, periods, WEAVE_PERIODS_PER_TICK); periods; periods--)
		weave_event_hand_over(we, hwc->sample_period, regs);
}

static enum hrtimer_restart weave_event_tick(struct hrtimer *timer)
{
	struct weave_event *we = container_of(timer, struct weave_event, timer);
	struct pt_regs *regs = get_irq_regs();
	bool behind;

	hrtimer_forward_now(timer, we->tick);
	if (we->event->hw.state & PERF_HES_STOPPED)
		return HRTIMER_RESTART;

	behind = weave_event_collect(we);

	/* Until its home CPU is down, events there still write to the same ring. */
	if (regs && !(cpu_dying(we->home_cpu) && cpu_online(we->home_cpu)))
		weave_event_sample(we, behind, regs);
	return HRTIMER_RESTART;
}

/* A sampling event's count moves only with the timer, so no read takes from a sample. */
static void weave_event_read(struct perf_event *event)
{
	struct weave_event *we = event->pmu_private;

	if (we->channel && !is_sampling_event(event) && !(event->hw.state & PERF_HES_STOPPED))
		local64_add(weave_event_take_increase(we), &event->count);
}

static void weave_event_start(struct perf_event *event, int flags)
{
	struct weave_event *we = event->pmu_private;
	struct hw_perf_event *hwc = &event->hw;

	/* The core calls this to unthrottle, too, without having stopped us. */
	if (we->channel && hwc->state & PERF_HES_STOPPED)
		local64_set(&hwc->prev_count, weave_channel_total(we->channel, we->devices));

	/* For software events, period_left counts up to 0. */
	if (is_sampling_event(event) && local64_read(&hwc->period_left) >= 0) {
		hwc->last_period = hwc->sample_period;
		local64_set(&hwc->period_left, -hwc->sample_period);
	}
	hwc->state = 0;
}

static void weave_event_stop(struct perf_event *event, int flags)
{
	struct weave_event *we = event->pmu_private;

	if (event->hw.state & PERF_HES_STOPPED)
		return;
	/* From Linux 6.16 a throttled leader stops its group. The device counts on. */
	if (!(flags & PERF_EF_UPDATE) && !is_sampling_event(event))
		return;
	if (we->channel && is_sampling_event(event))
		we->backlog += weave_event_take_increase(we);
	weave_event_read(event);
	event->hw.state = PERF_HES_STOPPED | PERF_HES_UPTODATE;
}

/*
 * During a gap a counting event stays off the PMU, as if multiplexed out. So
 * perf stat shows "not counted" or a running share in place of zeros.
 */
static int weave_event_add(struct perf_event *event, int flags)
{
	struct weave_event *we = event->pmu_private;

	if (we->channel && !we->recorded && READ_ONCE(we->channel->gaps) & we->devices &&
	    READ_ONCE(to_weave_pmu(event->pmu)->may_refuse))
		return -EAGAIN;

	event->hw.state = PERF_HES_STOPPED | PERF_HES_UPTODATE;
	if (flags & PERF_EF_START)
		weave_event_start(event, PERF_EF_RELOAD);

	/* Not in start(): the core may stop and start an event on every tick. */
	if (we->channel && is_sampling_event(event)) {
		if (ktime_before(hrtimer_get_expires(&we->timer), ktime_get()))
			hrtimer_set_expires(&we->timer, ktime_add(ktime_get(), we->tick));
		hrtimer_start_expires(&we->timer, HRTIMER_MODE_ABS_PINNED_HARD);
	}
	perf_event_update_userpage(event);
	return 0;
}

static void weave_event_del(struct perf_event *event, int flags)
{
	struct weave_event *we = event->pmu_private;

	/* The timer is pinned here and interrupts are off, so this never waits. */
	hrtimer_cancel(&we->timer);
	weave_event_stop(event, PERF_EF_UPDATE);
}

static void weave_event_destroy(struct perf_event *event)
{
	struct weave_pmu *wp = to_weave_pmu(event->pmu);
	struct weave_event *we = event->pmu_private;

	if (we->channel) {
		mutex_lock(&wp->lock);
		wp->nr_recorded -= we->recorded;
		weave_channel_put(wp, we->channel, we->devices);
		mutex_unlock(&wp->lock);
	}
	kfree(we);
}

static bool weave_event_config1_valid(struct weave_pmu *wp, struct weave_counter *counter,
				      u64 config1)
{
	unsigned int i;

	for (i = 0; i < wp->decl.nr_terms; i++) {
		const struct weave_term_decl *term = &wp->decl.terms[i];
		u64 mask = GENMASK_ULL(term->shift + term->bits - 1, term->shift);

		if ((config1 & mask) >> term->shift > counter->decl.term_max[i])
			return false;
		config1 &= ~mask;
	}
	return !config1;
}

/* The i-th online CPU counts the devices whose number is i modulo the slots. */
static u64 weave_event_cpu_devices(unsigned int nr_devices, int target)
{
	unsigned int slots = 0, slot = UINT_MAX, device;
	u64 devices = 0;
	int cpu;

	for_each_online_cpu(cpu) {
		if (slots == nr_devices)
			break;
		if (cpu == target)
			slot = slots;
		slots++;
	}
	for (device = slot; device < nr_devices; device += slots)
		devices |= BIT_ULL(device);
	return devices;
}

static int weave_event_subscribe(struct weave_pmu *wp, struct weave_event *we)
{
	const struct perf_event_attr *attr = &we->event->attr;
	struct weave_counter *counter = NULL;
	struct weave_channel *channel;
	u64 all = GENMASK_ULL(wp->decl.nr_devices - 1, 0);
	u64 chosen, here;

	if (attr->config <= U32_MAX)
		counter = xa_load(&wp->counters, attr->config);
	if (!counter)
		return -EINVAL;
	if (!wp->served || !counter->served)
		return -ENODEV;
	if (!weave_event_config1_valid(wp, counter, attr->config1) || attr->config2 & ~all)
		return -EINVAL;
	chosen = (attr->config2 ?: all) & (counter->decl.devices ?: all);
	if (!chosen)
		return -ENODEV;

	here = weave_event_cpu_devices(wp->decl.nr_devices, we->home_cpu);
	if (!here)
		return -ENODEV;

	/* perf opens every CPU of cpumask, so one with nothing to count must succeed. */
	we->devices = here & chosen;
	if (!we->devices)
		return 0;

	channel = weave_channel_get(wp, counter, attr->config1, we->devices);
	if (IS_ERR(channel))
		return PTR_ERR(channel);
	we->channel = channel;
	we->recorded = is_sampling_event(we->event) || is_sampling_event(we->event->group_leader);
	wp->nr_recorded += we->recorded;
	if (we->recorded)
		WRITE_ONCE(wp->may_refuse, false);
	return 0;
}

static bool weave_event_fits_group(struct perf_event *event)
{
	struct perf_event *leader = event->group_leader, *sibling;

	if (leader == event)
		return true;
	if (leader->pmu != event->pmu && !is_software_event(leader))
		return false;
	for_each_sibling_event(sibling, leader)
		if (sibling->pmu != event->pmu && !is_software_event(sibling))
			return false;
	return true;
}

static void weave_event_init_sampling(struct weave_event *we)
{
	struct perf_event *event = we->event;

	we->tick = WEAVE_MIN_TICK_NS;
	hlist_add_head_rcu(&event->hlist_entry, &we->self);
	if (!event->attr.freq)
		return;

	/* As cpu-clock does: the core's frequency feedback misjudges bursts. */
	we->timed = true;
	we->tick = max_t(u64, div64_u64(NSEC_PER_SEC, event->attr.sample_freq), we->tick);
	event->attr.freq = 0;
	event->attr.sample_period = 1;
}

/* Marks the events of weave_event_reschedule(), which never overflow. */
static void weave_event_nudge(struct perf_event *event, struct perf_sample_data *data,
			      struct pt_regs *regs)
{
}

static int weave_event_init(struct perf_event *event)
{
	struct weave_pmu *wp = to_weave_pmu(event->pmu);
	struct perf_event_attr *attr = &event->attr;
	struct weave_event *we;
	int err = 0;

	if (attr->type != event->pmu->type)
		return -ENOENT;
	if (event->cpu < 0 || event->attach_state & PERF_ATTACH_TASK)
		return -EINVAL;

	/*
	 * Not PERF_PMU_CAP_NO_EXCLUDE: perf sets exclude_guest unasked, and on a
	 * refusal first gives up lost counts and -k for the whole recording.
	 */
	if (attr->exclude_user || attr->exclude_kernel || attr->exclude_host || attr->exclude_idle)
		return -EINVAL;
	if (has_branch_stack(event) || attr->precise_ip)
		return -EOPNOTSUPP;
	if (!weave_event_fits_group(event))
		return -EINVAL;

	we = kzalloc(sizeof(*we), GFP_KERNEL);
	if (!we)
		return -ENOMEM;
	we->event = event;
	we->home_cpu = event->cpu;
	weave_hrtimer_setup(&we->timer, weave_event_tick, HRTIMER_MODE_ABS_PINNED_HARD);

	if (event->overflow_handler != weave_event_nudge) {
		mutex_lock(&wp->lock);
		err = weave_event_subscribe(wp, we);
		mutex_unlock(&wp->lock);
	}
	if (err) {
		kfree(we);
		return err;
	}

	if (is_sampling_event(event))
		weave_event_init_sampling(we);
	event->pmu_private = we;
	event->destroy = weave_event_destroy;
	return 0;
}

/*
 * Makes the core call add() again for this PMU's events. No call for that is
 * exported, but installing a pinned event has that effect. On failure the CPU
 * is going down, or memory is short and the tracepoint alone marks the gap.
 */
void weave_event_reschedule(struct weave_pmu *wp)
{
	struct perf_event_attr attr = {
		.type = wp->pmu.type,
		.size = sizeof(attr),
		.pinned = 1,
	};
	struct perf_event *event;
	int cpu;

	for_each_online_cpu(cpu) {
		event = perf_event_create_kernel_counter(&attr, cpu, NULL, weave_event_nudge, NULL);
		if (!IS_ERR(event))
			perf_event_release_kernel(event);
	}
}

void weave_event_fill_pmu(struct pmu *pmu)
{
	*pmu = (struct pmu) {
		.module		= THIS_MODULE,
		.task_ctx_nr	= perf_invalid_context,
		.attr_groups	= weave_sysfs_groups,
		.event_init	= weave_event_init,
		.add		= weave_event_add,
		.del		= weave_event_del,
		.start		= weave_event_start,
		.stop		= weave_event_stop,
		.read		= weave_event_read,
	};
}
