/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Every difference between the supported kernels, as probe.c finds them. */
#ifndef WEAVE_COMPAT_H
#define WEAVE_COMPAT_H

#include <linux/hrtimer.h>
#include <linux/mm.h>

#include "probed.h"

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

static inline void weave_vma_forbid_write(struct vm_area_struct *vma)
{
#ifdef WEAVE_HAVE_VM_FLAGS_CLEAR
	vm_flags_clear(vma, VM_MAYWRITE);
#else
	vma->vm_flags &= ~VM_MAYWRITE;
#endif
}

#endif /* WEAVE_COMPAT_H */
