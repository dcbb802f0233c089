// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The struct pmu callbacks, through which the perf core drives our events.
 *
 *   perf stat -a -e amdgpu_pmu/grbm_count/
 *   perf record -a -e amdgpu_pmu/grbm_count,gpus=0x2/ -c 1000000
 *
 * attr.config is a counter's id, attr.config1 holds the terms, and attr.config2
 * is the set of devices to count, where 0 means all.
 *
 * As with an uncore PMU, events are per CPU only and cannot filter by privilege
 * level, because a device knows nothing of the CPU's tasks or modes.
 *
 * An event subscribes to its channel when it is opened, and stays subscribed
 * until it is closed. Starting and stopping it only decide which part of the
 * channel's total it counts, so they never involve the provider.
 */
#include <linux/cpumask.h>
#include <linux/slab.h>

#include "channel.h"
#include "event.h"
#include "sampler.h"

/**
 * struct weave_event - our state for one perf event, in its pmu_private
 * @sub: what it counts, which is fixed when it is opened. There is no channel if
 *       none of the selected devices belongs to the event's CPU, or if this is a
 *       dummy event of weave_event_reschedule_all().
 * @sampled: its values go into samples, either its own or its group leader's
 * @sampler: used only if it is a sampling event
 */
struct weave_event {
	struct weave_subscription sub;
	bool sampled;
	struct weave_sampler sampler;
};

/*
 * The count of a sampling event is advanced only by its sampler. If a read took
 * counts from the channel too, those would be missing from the samples.
 */
static void weave_event_read(struct perf_event *event)
{
	struct weave_event *we = event->pmu_private;
	struct hw_perf_event *hwc = &event->hw;

	if (!we->sub.channel || is_sampling_event(event) || hwc->state & PERF_HES_STOPPED)
		return;
	local64_add(weave_subscription_take_delta(&we->sub, &hwc->prev_count), &event->count);
}

static void weave_event_start(struct perf_event *event, int flags)
{
	struct weave_event *we = event->pmu_private;
	struct hw_perf_event *hwc = &event->hw;

	/*
	 * Skip what was counted while the event was stopped. The core also calls
	 * start() to unthrottle an event that it never stopped, and then there
	 * is nothing to skip.
	 */
	if (we->sub.channel && hwc->state & PERF_HES_STOPPED)
		local64_set(&hwc->prev_count, weave_subscription_total(&we->sub));

	if (is_sampling_event(event))
		weave_sampler_start_period(&we->sampler);
	hwc->state = 0;
}

static void weave_event_stop(struct perf_event *event, int flags)
{
	struct weave_event *we = event->pmu_private;

	if (event->hw.state & PERF_HES_STOPPED)
		return;

	/*
	 * From Linux 6.16, throttling a group's leader stops all its members,
	 * without PERF_EF_UPDATE. A counting member ignores that: the device
	 * goes on counting, and stopping would only make the count too low.
	 */
	if (!(flags & PERF_EF_UPDATE) && !is_sampling_event(event))
		return;

	if (we->sub.channel && is_sampling_event(event))
		weave_sampler_save_delta(&we->sampler);
	weave_event_read(event);
	event->hw.state = PERF_HES_STOPPED | PERF_HES_UPTODATE;
}

/* In a gap, a counting event stays off the PMU as if it were multiplexed. See watchdog.c. */
static bool weave_event_must_stay_off(struct perf_event *event)
{
	struct weave_event *we = event->pmu_private;

	return we->sub.channel && !we->sampled && weave_subscription_in_gap(&we->sub) &&
	       READ_ONCE(to_weave_pmu(event->pmu)->may_refuse_add);
}

static int weave_event_add(struct perf_event *event, int flags)
{
	struct weave_event *we = event->pmu_private;

	if (we->sub.channel) {
		cpumask_set_cpu(smp_processor_id(), &to_weave_pmu(event->pmu)->event_cpus);
		/* Either we see a new gap, or weave_event_reschedule_all() sees this CPU. */
		smp_mb__after_atomic();
	}
	if (weave_event_must_stay_off(event))
		return -EAGAIN;

	event->hw.state = PERF_HES_STOPPED | PERF_HES_UPTODATE;
	if (flags & PERF_EF_START)
		weave_event_start(event, PERF_EF_RELOAD);

	/*
	 * The timer runs from add() to del(), and not from start() to stop(),
	 * because the core may stop and start an event on every scheduler tick.
	 */
	if (we->sub.channel && is_sampling_event(event))
		weave_sampler_start_timer(&we->sampler);
	perf_event_update_userpage(event);
	return 0;
}

static void weave_event_del(struct perf_event *event, int flags)
{
	struct weave_event *we = event->pmu_private;

	if (is_sampling_event(event))
		weave_sampler_cancel_timer(&we->sampler);
	weave_event_stop(event, PERF_EF_UPDATE);
}

static void weave_event_destroy(struct perf_event *event)
{
	struct weave_pmu *wp = to_weave_pmu(event->pmu);
	struct weave_event *we = event->pmu_private;

	if (we->sub.channel) {
		mutex_lock(&wp->lock);
		if (we->sampled)
			wp->nr_sampled_events--;
		weave_channel_unsubscribe(wp, &we->sub);
		if (!wp->nr_channels)
			cpumask_clear(&wp->event_cpus);
		mutex_unlock(&wp->lock);
	}
	kfree(we);
}

/* Each term must be within the counter's limit for it, and no other bit may be set. */
static bool weave_event_config1_valid(struct weave_pmu *wp, struct weave_counter *counter,
				      u64 config1)
{
	u64 term_bits = 0;
	unsigned int i;

	for (i = 0; i < wp->decl.nr_terms; i++) {
		const struct weave_term_decl *term = &wp->decl.terms[i];
		u64 value = (config1 & weave_term_mask(term)) >> term->shift;

		if (value > counter->decl.term_max[i])
			return false;
		term_bits |= weave_term_mask(term);
	}
	return !(config1 & ~term_bits);
}

/*
 * Returns the set of devices that events on @event_cpu count.
 *
 * perf opens an event on every CPU in the PMU's cpumask, and adds up the counts,
 * so each device must belong to exactly one of those CPUs. The cpumask is the
 * first @nr_devices online CPUs (see sysfs.c), and the devices are dealt out to
 * them in turn. With enough CPUs each has one device, and "perf stat -A" shows
 * the devices separately.
 */
static u64 weave_event_devices_of_cpu(unsigned int nr_devices, int event_cpu)
{
	unsigned int nr_cpus = 0, device;
	int cpu, position = -1;
	u64 devices = 0;

	for_each_online_cpu(cpu) {
		if (nr_cpus == nr_devices)
			break;
		if (cpu == event_cpu)
			position = nr_cpus;
		nr_cpus++;
	}
	if (position < 0)
		return 0;

	for (device = position; device < nr_devices; device += nr_cpus)
		devices |= BIT_ULL(device);
	return devices;
}

/* Returns the counter that @attr asks for, if it can be counted with those terms and devices. */
static struct weave_counter *weave_event_find_counter(struct weave_pmu *wp,
						      const struct perf_event_attr *attr)
{
	struct weave_counter *counter;

	if (attr->config > U32_MAX)
		return ERR_PTR(-EINVAL);
	counter = xa_load(&wp->counters, attr->config);
	if (!counter)
		return ERR_PTR(-EINVAL);
	if (!wp->has_provider || !counter->provided)
		return ERR_PTR(-ENODEV);
	if (!weave_event_config1_valid(wp, counter, attr->config1))
		return ERR_PTR(-EINVAL);
	if (attr->config2 & ~weave_all_devices(&wp->decl))
		return ERR_PTR(-EINVAL);
	return counter;
}

static int weave_event_subscribe(struct weave_pmu *wp, struct perf_event *event,
				 struct weave_event *we)
{
	const struct perf_event_attr *attr = &event->attr;
	u64 all = weave_all_devices(&wp->decl);
	struct weave_counter *counter;
	u64 selected, on_this_cpu;
	int err;

	lockdep_assert_held(&wp->lock);
	counter = weave_event_find_counter(wp, attr);
	if (IS_ERR(counter))
		return PTR_ERR(counter);

	selected = (attr->config2 ?: all) & (counter->decl.devices ?: all);
	if (!selected)
		return -ENODEV;
	on_this_cpu = weave_event_devices_of_cpu(wp->decl.nr_devices, event->cpu);
	if (!on_this_cpu)
		return -ENODEV;

	/*
	 * perf opens the event on every CPU in the cpumask, even if the user
	 * selected just one device. The others must succeed, and count nothing.
	 */
	if (!(selected & on_this_cpu))
		return 0;

	err = weave_channel_subscribe(wp, &we->sub, counter, attr->config1, selected & on_this_cpu);
	if (err)
		return err;

	we->sampled = is_sampling_event(event) || is_sampling_event(event->group_leader);
	if (we->sampled) {
		wp->nr_sampled_events++;
		/* Samples could be lost if this waited for the watchdog's next run. */
		WRITE_ONCE(wp->may_refuse_add, false);
	}
	return 0;
}

/* A group may mix our events with software events, but not with those of another PMU. */
static bool weave_event_group_valid(struct perf_event *event)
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

/* Makes the checks that do not depend on what the provider declared. */
static int weave_event_validate(struct perf_event *event)
{
	const struct perf_event_attr *attr = &event->attr;

	if (attr->type != event->pmu->type)
		return -ENOENT;
	if (event->cpu < 0 || event->attach_state & PERF_ATTACH_TASK)
		return -EINVAL;

	/*
	 * PERF_PMU_CAP_NO_EXCLUDE would make this check for us, but it would also
	 * refuse exclude_guest, which the perf tool sets by default. The tool
	 * answers a refusal by turning features off one after another, for all
	 * events of the recording. It would give up counting lost samples, and
	 * the clock chosen with -k, before it got to exclude_guest.
	 */
	if (attr->exclude_user || attr->exclude_kernel || attr->exclude_host || attr->exclude_idle)
		return -EINVAL;
	if (has_branch_stack(event) || attr->precise_ip)
		return -EOPNOTSUPP;
	if (!weave_event_group_valid(event))
		return -EINVAL;
	return 0;
}

/*
 * This is never called. Its address marks the dummy events of
 * weave_event_reschedule_all(), in a way that user space cannot imitate.
 */
static void weave_event_dummy_overflow(struct perf_event *event, struct perf_sample_data *data,
				       struct pt_regs *regs)
{
}

static bool weave_event_is_dummy(const struct perf_event *event)
{
	return event->overflow_handler == weave_event_dummy_overflow;
}

static int weave_event_init(struct perf_event *event)
{
	struct weave_pmu *wp = to_weave_pmu(event->pmu);
	struct weave_event *we;
	int err;

	err = weave_event_validate(event);
	if (err)
		return err;

	we = kzalloc(sizeof(*we), GFP_KERNEL);
	if (!we)
		return -ENOMEM;

	if (!weave_event_is_dummy(event)) {
		mutex_lock(&wp->lock);
		err = weave_event_subscribe(wp, event, we);
		mutex_unlock(&wp->lock);
		if (err) {
			kfree(we);
			return err;
		}
	}

	if (is_sampling_event(event))
		weave_sampler_init(&we->sampler, event, &we->sub);
	event->pmu_private = we;
	event->destroy = weave_event_destroy;
	return 0;
}

/*
 * Makes the core schedule this PMU's events out and in again, so that add() is
 * asked about each of them anew. The caller must not hold wp->lock.
 *
 * The core exports no function for this. But it does the same whenever a pinned
 * event is installed, to give that event priority. So we open a pinned dummy
 * event, and close it at once. That interrupts the CPU twice, so it is done only
 * on those that have our events.
 *
 * A failure is ignored. Either the CPU is going offline, or memory is short, and
 * then only the gap's tracepoint shows the gap.
 */
void weave_event_reschedule_all(struct weave_pmu *wp)
{
	struct perf_event_attr attr = {
		.type = wp->pmu.type,
		.size = sizeof(attr),
		.pinned = 1,
	};
	struct perf_event *dummy;
	int cpu;

	/* Pairs with the barrier in weave_event_add(). */
	smp_mb();
	for_each_cpu_and(cpu, &wp->event_cpus, cpu_online_mask) {
		dummy = perf_event_create_kernel_counter(&attr, cpu, NULL,
							 weave_event_dummy_overflow, NULL);
		if (!IS_ERR(dummy))
			perf_event_release_kernel(dummy);
	}
}

void weave_event_set_callbacks(struct pmu *pmu)
{
	pmu->event_init		= weave_event_init;
	pmu->add		= weave_event_add;
	pmu->del		= weave_event_del;
	pmu->start		= weave_event_start;
	pmu->stop		= weave_event_stop;
	pmu->read		= weave_event_read;
}
