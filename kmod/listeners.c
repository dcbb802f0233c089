// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The page that tells programs which streams someone listens to, so that an
 * unrecorded span costs them a load and no system call.
 */
#include <linux/gfp.h>
#include <linux/mutex.h>

#include "compat.h"
#include "listeners.h"
#include "trace_classes.h"
#include "uapi/weave_emit.h"

static_assert(WEAVE_NR_STREAMS <= 32);

/* Tracepoints can be enabled before init and after exit, when there is no page. */
static DEFINE_MUTEX(weave_listeners_lock);
static struct weave_listeners weave_listeners;
static struct page *weave_listeners_page;

static void weave_listeners_publish(void)
{
	struct weave_listeners *shown;

	lockdep_assert_held(&weave_listeners_lock);
	if (!weave_listeners_page)
		return;
	shown = page_address(weave_listeners_page);
	WRITE_ONCE(shown->arrivals, weave_listeners.arrivals);
	WRITE_ONCE(shown->mask, weave_listeners.mask);
}

static void weave_listeners_set(enum weave_stream stream, bool listening)
{
	u32 mask;

	mutex_lock(&weave_listeners_lock);
	mask = weave_listeners.mask & ~BIT(stream);
	if (listening) {
		mask |= BIT(stream);
		weave_listeners.arrivals++;
	}
	WRITE_ONCE(weave_listeners.mask, mask);
	weave_listeners_publish();
	mutex_unlock(&weave_listeners_lock);
}

#define WEAVE_DEFINE_HOOKS(id, system, event, record)		\
	int weave_listen_##event(void)				\
	{							\
		weave_listeners_set(WEAVE_STREAM_##id, true);	\
		return 0;					\
	}							\
	void weave_leave_##event(void)				\
	{							\
		weave_listeners_set(WEAVE_STREAM_##id, false);	\
	}
WEAVE_STREAMS(WEAVE_DEFINE_HOOKS)

u32 weave_listeners_mask(void)
{
	return READ_ONCE(weave_listeners.mask);
}

int weave_listeners_mmap(struct file *file, struct vm_area_struct *vma)
{
	if (vma->vm_pgoff || vma_pages(vma) != 1)
		return -EINVAL;
	if (vma->vm_flags & VM_WRITE)
		return -EPERM;
	weave_vma_forbid_write(vma);
	return vm_insert_page(vma, vma->vm_start, weave_listeners_page);
}

static void weave_listeners_show_on(struct page *page)
{
	mutex_lock(&weave_listeners_lock);
	weave_listeners_page = page;
	weave_listeners_publish();
	mutex_unlock(&weave_listeners_lock);
}

int weave_listeners_init(void)
{
	struct page *page = alloc_page(GFP_KERNEL | __GFP_ZERO);

	if (!page)
		return -ENOMEM;
	weave_listeners_show_on(page);
	return 0;
}

void weave_listeners_exit(void)
{
	struct page *page = weave_listeners_page;

	weave_listeners_show_on(NULL);
	__free_page(page);
}
