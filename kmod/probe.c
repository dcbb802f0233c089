// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Tests for kernel features at build time. This file is not part of the module.
 *
 * Kbuild compiles it once with each PROBE_X defined. If that succeeds, it defines
 * WEAVE_HAVE_X for compat.h. Testing the kernel's version number instead would
 * go wrong on distribution kernels, which backport features.
 */
#include <linux/hrtimer.h>
#include <linux/mm.h>

#ifdef PROBE_HRTIMER_SETUP
void *weave_probe = hrtimer_setup;
#endif

#ifdef PROBE_VM_FLAGS_CLEAR
void *weave_probe = vm_flags_clear;
#endif
