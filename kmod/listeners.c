// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Tells programs which streams have a listener, that is, an enabled tracepoint.
 *
 * A program maps one read-only page that holds a struct weave_listeners, and
 * looks at it before it emits a record. While nobody is recording, tracing then
 * costs the program one load from memory, and no system call.
 */
#include <linux/gfp.h>
#include <linux/mutex.h>

#include "compat.h"
#include "listeners.h"
#include "uapi/weave_emit.h"

/* weave_listeners.mask has one bit for each stream. */
static_assert(WEAVE_NR_STREAMS <= 32);

/*
 * The module's tracepoints exist before its init function runs and after its
 * exit function has, so they can be enabled and disabled when there is no page.
 * The state is therefore kept in weave_listeners, and copied to the page if
 * there is one. The lock protects both, but the mask is also read without it.
 */
static DEFINE_MUTEX(weave_listeners_lock);
static struct weave_listeners weave_listeners;
static struct page *weave_listeners_page;

static void weave_listeners_publish(void)
{
	struct weave_listeners *mapped;

	lockdep_assert_held(&weave_listeners_lock);
	if (!weave_listeners_page)
		return;
	mapped = page_address(weave_listeners_page);
	WRITE_ONCE(mapped->arrivals, weave_listeners.arrivals);
	WRITE_ONCE(mapped->mask, weave_listeners.mask);
}

static void weave_listeners_update(enum weave_stream stream, bool listening)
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

#define WEAVE_DEFINE_REG_FUNCS(id, system, event, record)		\
	int weave_listeners_reg_##event(void)				\
	{								\
		weave_listeners_update(WEAVE_STREAM_##id, true);	\
		return 0;						\
	}								\
	void weave_listeners_unreg_##event(void)			\
	{								\
		weave_listeners_update(WEAVE_STREAM_##id, false);	\
	}
WEAVE_STREAMS(WEAVE_DEFINE_REG_FUNCS)

u32 weave_listeners_mask(void)
{
	return READ_ONCE(weave_listeners.mask);
}

/* All programs share the one page, so none of them may write to it. */
int weave_listeners_mmap(struct file *file, struct vm_area_struct *vma)
{
	if (vma->vm_pgoff || vma_pages(vma) != 1)
		return -EINVAL;
	if (vma->vm_flags & VM_WRITE)
		return -EPERM;
	weave_vma_forbid_write(vma);
	return vm_insert_page(vma, vma->vm_start, weave_listeners_page);
}

static void weave_listeners_set_page(struct page *page)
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
	weave_listeners_set_page(page);
	return 0;
}

void weave_listeners_exit(void)
{
	struct page *page = weave_listeners_page;

	weave_listeners_set_page(NULL);
	__free_page(page);
}
