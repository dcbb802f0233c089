// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * /dev/amdgpu_pmu_trace: turns a program's records into tracepoints.
 *
 * They fire in the caller's context, so perf supplies the process, the thread
 * and the call chain, and a program cannot pose as another.
 */
#include <linux/delay.h>
#include <linux/module.h>
#include <linux/nospec.h>
#include <linux/sched/signal.h>
#include <linux/uaccess.h>

#include "devices.h"
#include "listeners.h"
#include "trace_amdgpu_pmu.h"
#include "trace_weave.h"
#include "uapi/weave_emit.h"

/* A full batch is larger than perf's default ring: pause to let perf drain it. */
#define WEAVE_BURST		512
#define WEAVE_PAUSE_US		1000

#define WEAVE_V1_STREAMS	3

typedef int (*weave_emit_fn)(const void __user *from, bool batched);

/* Stock perf prints these strings on root's terminal: no control characters. */
static void weave_clean_text(char *text, size_t size)
{
	text[size - 1] = '\0';
	for (; *text; text++)
		if ((u8)*text < ' ' || *text == 0x7f)
			*text = '?';
}

#define WEAVE_CLEAN_NUM(type, name)
#define WEAVE_CLEAN_TIME(name)		r->name = weave_host_time(r->name);
#define WEAVE_CLEAN_TEXT(name, size)	weave_clean_text(r->name, size);
#define WEAVE_DEFINE_CLEAN(name, FIELDS)					\
	static void weave_clean_##name(struct weave_##name##_record *r)		\
	{									\
		FIELDS(WEAVE_CLEAN_NUM, WEAVE_CLEAN_TIME, WEAVE_CLEAN_TEXT)	\
	}
WEAVE_RECORDS(WEAVE_DEFINE_CLEAN)

static int weave_check_dispatch(struct weave_dispatch_record *r, bool batched)
{
	return r->flags ? -EINVAL : 0;
}

static int weave_check_api(struct weave_api_record *r, bool batched)
{
	if (r->flags & ~WEAVE_API_FLAGS)
		return -EINVAL;
	if (batched)
		r->flags |= WEAVE_API_BATCHED;
	return 0;
}

static int weave_check_copy(struct weave_copy_record *r, bool batched)
{
	return r->flags || r->kind > WEAVE_COPY_FILL ? -EINVAL : 0;
}

static int weave_check_name(struct weave_name_record *r, bool batched)
{
	if (r->total > WEAVE_NAME_MAX || r->offset > r->total)
		return -EINVAL;
	return strlen(r->text) > r->total - r->offset ? -EINVAL : 0;
}

static int weave_check_device(struct weave_device_record *r, bool batched)
{
	return r->flags ? -EINVAL : 0;
}

static int weave_check_counter(struct weave_counter_record *r, bool batched)
{
	return r->kind > WEAVE_KIND_GAUGE || r->exponent < -400 || r->exponent > 400 ? -EINVAL : 0;
}

static int weave_check_source(struct weave_source_record *r, bool batched)
{
	return r->flags & ~WEAVE_SAMPLE_FLAGS || r->exponent < -18 || r->exponent > 18 ? -EINVAL : 0;
}

/* These hold only text and numbers of which any value is legal. */
#define weave_check_range(r, batched)		0
#define weave_check_range_end(r, batched)	0
#define weave_check_mark(r, batched)		0
#define weave_check_dropped(r, batched)		0

#define WEAVE_DEFINE_EMIT(id, system, event, record)				\
	static int weave_fire_##event(struct weave_##record##_record *r, bool batched) \
	{									\
		int err;							\
										\
		weave_clean_##record(r);					\
		err = weave_check_##record(r, batched);				\
		if (!err)							\
			trace_##event(r);					\
		return err;							\
	}									\
	static int weave_emit_##event(const void __user *from, bool batched)	\
	{									\
		struct weave_##record##_record r;				\
										\
		if (copy_from_user(&r, from, sizeof(r)))			\
			return -EFAULT;						\
		return weave_fire_##event(&r, batched);				\
	}
WEAVE_STREAMS(WEAVE_DEFINE_EMIT)

static int weave_emit_v1_dispatch(const void __user *from, bool batched)
{
	struct weave_dispatch_record r = {};

	BUILD_BUG_ON(offsetof(struct weave_dispatch_record, workgroup_x) !=
		     sizeof(struct weave_v1_dispatch));
	if (copy_from_user(&r, from, sizeof(struct weave_v1_dispatch)))
		return -EFAULT;

	/* No dimension is 0, so that is 1024 overflowing its ten bits. */
	if (r.workgroup_size) {
		r.workgroup_x = r.workgroup_size & 0x3ff ?: 1024;
		r.workgroup_y = (r.workgroup_size >> 10) & 0x3ff ?: 1024;
		r.workgroup_z = r.workgroup_size >> 20;
	}
	return weave_fire_kernel_dispatch(&r, batched);
}

static int weave_copy_v1_api(struct weave_api_record *r, const void __user *from)
{
	struct weave_v1_api v1;

	if (copy_from_user(&v1, from, sizeof(v1)))
		return -EFAULT;
	*r = (struct weave_api_record) {
		.kind = v1.kind,
		.operation = v1.operation,
		.correlation_id = v1.correlation_id,
		.start_ts = v1.start_ts,
		.end_ts = v1.end_ts,
		.thread_id = v1.thread_id,
	};
	memcpy(r->operation_name, v1.operation_name, sizeof(r->operation_name));
	return 0;
}

static int weave_emit_v1_hsa(const void __user *from, bool batched)
{
	struct weave_api_record r;

	return weave_copy_v1_api(&r, from) ?: weave_fire_hsa_api(&r, batched);
}

static int weave_emit_v1_hip(const void __user *from, bool batched)
{
	struct weave_api_record r;

	return weave_copy_v1_api(&r, from) ?: weave_fire_hip_api(&r, batched);
}

struct weave_stream_ops {
	weave_emit_fn emit;
	size_t size;
};

#define WEAVE_STREAM_OPS(id, system, event, record) \
	[WEAVE_STREAM_##id] = { weave_emit_##event, sizeof(struct weave_##record##_record) },
static const struct weave_stream_ops weave_streams[WEAVE_NR_STREAMS] = {
	WEAVE_STREAMS(WEAVE_STREAM_OPS)
};

static const struct weave_stream_ops weave_v1_streams[WEAVE_V1_STREAMS] = {
	[WEAVE_STREAM_AMD_DISPATCH] = { weave_emit_v1_dispatch, sizeof(struct weave_v1_dispatch) },
	[WEAVE_STREAM_AMD_HSA_API] = { weave_emit_v1_hsa, sizeof(struct weave_v1_api) },
	[WEAVE_STREAM_AMD_HIP_API] = { weave_emit_v1_hip, sizeof(struct weave_v1_api) },
};

/* On an error, the records before the bad one have been emitted. */
static int weave_emit_batch(const void __user *arg, bool v1)
{
	const struct weave_stream_ops *ops = v1 ? weave_v1_streams : weave_streams;
	u32 nr_streams = v1 ? WEAVE_V1_STREAMS : WEAVE_NR_STREAMS;
	const void __user *record;
	struct weave_batch batch;
	u32 i;
	int err;

	if (copy_from_user(&batch, arg, sizeof(batch)))
		return -EFAULT;
	if (batch.stream >= nr_streams || batch.count > WEAVE_BATCH_MAX)
		return -EINVAL;
	ops += array_index_nospec(batch.stream, nr_streams);

	record = u64_to_user_ptr(batch.records);
	for (i = 0; i < batch.count; i++, record += ops->size) {
		if (i && i % WEAVE_BURST == 0 && weave_listeners_mask() & BIT(batch.stream))
			usleep_range(WEAVE_PAUSE_US, 2 * WEAVE_PAUSE_US);
		if (i)
			cond_resched();
		if (fatal_signal_pending(current))
			return -EINTR;
		err = ops->emit(record, v1 || batch.count > 1);
		if (err)
			return err;
	}
	return 0;
}

static long weave_emit_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	void __user *argp = (void __user *)arg;

	switch (cmd) {
	case WEAVE_IOC_EMIT:
		return weave_emit_batch(argp, false);
	case WEAVE_IOC_V1_DISPATCH:
		return weave_emit_v1_dispatch(argp, false);
	case WEAVE_IOC_V1_HSA_API:
		return weave_emit_v1_hsa(argp, false);
	case WEAVE_IOC_V1_HIP_API:
		return weave_emit_v1_hip(argp, false);
	case WEAVE_IOC_V1_BATCH:
		return weave_emit_batch(argp, true);
	case WEAVE_IOC_V1_ENABLED:
		return put_user(weave_listeners_mask() & GENMASK(WEAVE_V1_STREAMS - 1, 0),
				(u32 __user *)argp);
	case WEAVE_IOC_V1_VERSION:
		return put_user(WEAVE_V1_VERSION, (u32 __user *)argp);
	default:
		return -ENOTTY;
	}
}

static const struct file_operations weave_emit_fops = {
	.owner		= THIS_MODULE,
	.open		= nonseekable_open,
	.mmap		= weave_listeners_mmap,
	.unlocked_ioctl	= weave_emit_ioctl,
	.compat_ioctl	= compat_ptr_ioctl,
};

struct miscdevice weave_emit_device = {
	.minor	= MISC_DYNAMIC_MINOR,
	.name	= WEAVE_EMIT_DEVICE,
	.fops	= &weave_emit_fops,
	.mode	= 0660,
};
