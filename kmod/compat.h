/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Wrappers for everything that differs between the supported kernels. The
 * WEAVE_HAVE_* macros come from probed.h, which Kbuild makes from probe.c.
 */
#ifndef WEAVE_COMPAT_H
#define WEAVE_COMPAT_H

#include <linux/hrtimer.h>
#include <linux/mm.h>

#include "probed.h"

/* hrtimer_setup() came in Linux 6.13, and has since replaced hrtimer_init(). */
static inline void weave_hrtimer_setup(struct hrtimer *timer,
				       enum hrtimer_restart (*function)(struct hrtimer *),
				       enum hrtimer_mode mode)
{
#ifdef WEAVE_HAVE_HRTIMER_SETUP
	hrtimer_setup(timer, function, CLOCK_MONOTONIC, mode);
#else
	hrtimer_init(timer, CLOCK_MONOTONIC, mode);
	timer->function = function;
#endif
}

/*
 * Keeps mprotect() from making a mapping writable. From Linux 6.3, vm_flags can
 * be changed only through helpers.
 */
static inline void weave_vma_forbid_write(struct vm_area_struct *vma)
{
#ifdef WEAVE_HAVE_VM_FLAGS_CLEAR
	vm_flags_clear(vma, VM_MAYWRITE);
#else
	vma->vm_flags &= ~VM_MAYWRITE;
#endif
}

#endif /* WEAVE_COMPAT_H */
