// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Produces samples for counters that have no overflow interrupt.
 *
 * Each sampling event has a timer on its CPU, which looks at how much the
 * channel's total has grown. A driver in the tree would then call
 * perf_event_overflow(), but that is not exported. So the timer passes the new
 * counts to perf_tp_event(), with a list of events that holds only ours. The
 * core treats them as it would for any software event: it adds them to the
 * event's count, writes a sample when a period is over, and does the throttling.
 *
 * New counts first go into a backlog. Once that holds a whole period, it is
 * delivered to the core in one of these ways:
 *
 *   - An event with a frequency gets the whole backlog as one sample. Its timer
 *     runs at that frequency.
 *   - An event with PERF_SAMPLE_PERIOD also gets the whole backlog as one
 *     sample, because the core writes the amount into the sample.
 *   - For any other event, each sample stands for exactly one period, and one
 *     reading may be worth hundreds. The core would throttle such a burst, and
 *     an idle CPU has no scheduler tick to unthrottle the event again. So the
 *     periods are delivered one by one, and only so many in each timer run.
 *   - If that cannot keep up, then the user's period is too small. The core is
 *     given the whole backlog, so that it does throttle the event, and notes
 *     that in the recording.
 */
#include <linux/cpumask.h>
#include <linux/math64.h>
#include <linux/smp.h>
#include <linux/trace_events.h>

#include <asm/irq_regs.h>

#include "compat.h"
#include "sampler.h"

/* Readings arrive in batches, so a faster timer would find nothing new. */
#define WEAVE_MIN_INTERVAL_NS		NSEC_PER_MSEC

/* This stays below the core's default limit, which is 100 samples per ms. */
#define WEAVE_MAX_PERIODS_PER_RUN	64

/* Delivery cannot keep up if the backlog is large and still growing, or if it is huge. */
#define WEAVE_LARGE_BACKLOG_PERIODS	(WEAVE_MAX_PERIODS_PER_RUN * 16)
#define WEAVE_HUGE_BACKLOG_PERIODS	(WEAVE_MAX_PERIODS_PER_RUN * 1000)

/* The core adds what we deliver to period_left, which is signed and must not overflow. */
#define WEAVE_MAX_DELIVERY		(S64_MAX / 2)

static u64 weave_sampler_take_delta(struct weave_sampler *sampler)
{
	return weave_subscription_take_delta(sampler->sub, &sampler->event->hw.prev_count);
}

/* Gives @count of the backlog to the core, or keeps it if the core cannot be entered now. */
static void weave_sampler_deliver(struct weave_sampler *sampler, u64 count, struct pt_regs *regs)
{
	/*
	 * perf_tp_event() needs a raw record, though we have nothing to put in
	 * it. It is on the stack because perf_trace_buf_alloc()'s buffers exist
	 * only while some tracepoint is open. It is padded because the record
	 * and the u32 that holds its size must add up to a multiple of 8 bytes.
	 */
	struct {
		struct trace_entry entry;
		u32 padding;
	} record = {};
	int rctx = perf_swevent_get_recursion_context();

	if (rctx < 0)
		return;
	sampler->backlog -= count;

	/* perf_tp_event() releases the recursion context. */
	rcu_read_lock();
	perf_tp_event(0, count, &record, sizeof(record), regs, &sampler->event_list, rctx, NULL);
	rcu_read_unlock();
}

/*
 * Adds the new counts to the backlog, and returns whether delivery is falling
 * behind. One large reading does not show that, since it may all be delivered
 * before the next. So the test is on what is left over when new counts arrive:
 * it was already large the last time, and has grown since.
 */
static bool weave_sampler_refill_backlog(struct weave_sampler *sampler)
{
	u64 delta = weave_sampler_take_delta(sampler);
	u64 prev_leftover = sampler->leftover_periods;

	if (!delta)
		return false;
	sampler->leftover_periods = div64_u64(sampler->backlog, sampler->event->hw.sample_period);
	sampler->backlog += delta;
	return prev_leftover >= WEAVE_LARGE_BACKLOG_PERIODS &&
	       sampler->leftover_periods > prev_leftover;
}

/* Chooses among the ways of delivery that the top of this file describes. */
static void weave_sampler_drain_backlog(struct weave_sampler *sampler, bool falling_behind,
					struct pt_regs *regs)
{
	struct perf_event *event = sampler->event;
	struct hw_perf_event *hwc = &event->hw;
	u64 count = min_t(u64, sampler->backlog, WEAVE_MAX_DELIVERY);
	u64 periods = div64_u64(count, hwc->sample_period);

	if (!periods)
		return;

	if (sampler->freq_mode) {
		/*
		 * Make the current period as long as the backlog. The core then
		 * sees exactly one overflow, even without PERF_SAMPLE_PERIOD.
		 */
		hwc->last_period = count;
		local64_set(&hwc->period_left, -count);
		weave_sampler_deliver(sampler, count, regs);
		return;
	}

	if (event->attr.sample_type & PERF_SAMPLE_PERIOD ||
	    falling_behind || periods >= WEAVE_HUGE_BACKLOG_PERIODS) {
		weave_sampler_deliver(sampler, count, regs);
		return;
	}

	for (periods = min_t(u64, periods, WEAVE_MAX_PERIODS_PER_RUN); periods; periods--)
		weave_sampler_deliver(sampler, hwc->sample_period, regs);
}

/*
 * Only one CPU at a time may write to a ring buffer. When a CPU starts to go
 * offline, our events move to another, while those of other PMUs stay. They may
 * write to the buffer that they share with ours until the CPU is down, and a
 * task's events do so again once it is back. So an event that has moved keeps
 * its counts in the backlog whenever its home CPU is online.
 */
static bool weave_sampler_may_write(const struct weave_sampler *sampler)
{
	return sampler->home_cpu == smp_processor_id() || !cpu_online(sampler->home_cpu);
}

static enum hrtimer_restart weave_sampler_timer_fn(struct hrtimer *timer)
{
	struct weave_sampler *sampler = container_of(timer, struct weave_sampler, timer);
	struct pt_regs *regs = get_irq_regs();
	bool falling_behind;

	hrtimer_forward_now(timer, sampler->interval);
	if (sampler->event->hw.state & PERF_HES_STOPPED)
		return HRTIMER_RESTART;

	falling_behind = weave_sampler_refill_backlog(sampler);
	if (regs && weave_sampler_may_write(sampler))
		weave_sampler_drain_backlog(sampler, falling_behind, regs);
	return HRTIMER_RESTART;
}

void weave_sampler_init(struct weave_sampler *sampler, struct perf_event *event,
			const struct weave_subscription *sub)
{
	struct perf_event_attr *attr = &event->attr;

	*sampler = (struct weave_sampler) {
		.event = event,
		.sub = sub,
		.home_cpu = event->cpu,
		.freq_mode = attr->freq,
		.interval = WEAVE_MIN_INTERVAL_NS,
	};
	weave_hrtimer_setup(&sampler->timer, weave_sampler_timer_fn, HRTIMER_MODE_ABS_PINNED_HARD);
	hlist_add_head_rcu(&event->hlist_entry, &sampler->event_list);

	/*
	 * The core reaches a frequency by adjusting the period to the recent
	 * rate, which it misjudges when counts come in bursts. So turn the
	 * frequency into the timer's interval, as cpu-clock does, and tell the
	 * core that the period is fixed.
	 */
	if (sampler->freq_mode) {
		sampler->interval = max_t(u64, div64_u64(NSEC_PER_SEC, attr->sample_freq),
					  WEAVE_MIN_INTERVAL_NS);
		attr->freq = 0;
		attr->sample_period = 1;
	}
}

/*
 * Starts a new period, unless one is under way. For a software event,
 * period_left counts up from minus the period, and the period is over at 0.
 */
void weave_sampler_start_period(struct weave_sampler *sampler)
{
	struct hw_perf_event *hwc = &sampler->event->hw;

	if (local64_read(&hwc->period_left) >= 0) {
		hwc->last_period = hwc->sample_period;
		local64_set(&hwc->period_left, -hwc->sample_period);
	}
}

/* Keeps the counts since the last timer run, to be sampled when the event is started again. */
void weave_sampler_save_delta(struct weave_sampler *sampler)
{
	sampler->backlog += weave_sampler_take_delta(sampler);
}

/*
 * An expiry time that is still in the future is kept. Otherwise an event that
 * is rescheduled more often than its interval would never be sampled.
 */
void weave_sampler_start_timer(struct weave_sampler *sampler)
{
	struct hrtimer *timer = &sampler->timer;

	if (ktime_before(hrtimer_get_expires(timer), ktime_get()))
		hrtimer_set_expires(timer, ktime_add(ktime_get(), sampler->interval));
	hrtimer_start_expires(timer, HRTIMER_MODE_ABS_PINNED_HARD);
}

/* The timer is pinned to this CPU and interrupts are off, so this never has to wait for it. */
void weave_sampler_cancel_timer(struct weave_sampler *sampler)
{
	hrtimer_cancel(&sampler->timer);
}
