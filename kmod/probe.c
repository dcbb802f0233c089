// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Kbuild compiles this once for each PROBE_X, and defines WEAVE_HAVE_X for
 * compat.h if that works. Version numbers would miss backports.
 */
#include <linux/hrtimer.h>
#include <linux/mm.h>

#ifdef PROBE_HRTIMER_SETUP
void *weave_probe = hrtimer_setup;
#endif

#ifdef PROBE_VM_FLAGS_CLEAR
void *weave_probe = vm_flags_clear;
#endif
