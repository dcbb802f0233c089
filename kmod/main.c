// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * weave_pmu: PMUs and tracepoints that user space feeds, for stock perf.
 *
 * This module is to PMUs what FUSE is to file systems. It touches no hardware:
 * a process reads the counters, usually through a vendor's library, and sends
 * the readings here. So the PMUs cannot count per task, and the task named in a
 * counter's sample is just the one that our timer interrupted.
 *
 * The module has two halves, each with a character device. Every file calls
 * only files that are listed below it. scripts/check-module-calls fails if the
 * calls ever form a circle.
 *
 * PMUs, fed through /dev/weave_pmu. pmu.h explains the words and the locking.
 *
 *   provider.c   copies in and checks what a provider sends
 *   registry.c   creates PMUs and applies declarations to them
 *   sysfs.c      describes a PMU to the perf tool
 *   watchdog.c   notices gaps in the readings, and has events rescheduled
 *   event.c      implements the callbacks of struct pmu
 *   sampler.c    produces the samples of sampling events
 *   channel.c    adds readings up into the totals that events count
 *
 * Tracepoints, most of them fired through /dev/amdgpu_pmu_trace.
 *
 *   emit.c       copies in and checks a program's records, and traces them
 *   trace.c      defines the tracepoints
 *   listeners.c  tells programs which tracepoints are enabled
 *
 * The interfaces to user space are in uapi/ and Documentation/abi.md.
 */
#include <linux/module.h>

#include "emit.h"
#include "listeners.h"
#include "provider.h"
#include "registry.h"

static int __init weave_init(void)
{
	int err;

	err = weave_listeners_init();
	if (err)
		return err;
	err = weave_registry_init();
	if (err)
		goto err_listeners_exit;
	err = misc_register(&weave_emit_miscdev);
	if (err)
		goto err_registry_exit;
	err = misc_register(&weave_provider_miscdev);
	if (err)
		goto err_deregister_emit;
	return 0;

err_deregister_emit:
	misc_deregister(&weave_emit_miscdev);
err_registry_exit:
	weave_registry_exit();
err_listeners_exit:
	weave_listeners_exit();
	return err;
}
module_init(weave_init);

static void __exit weave_exit(void)
{
	misc_deregister(&weave_provider_miscdev);
	misc_deregister(&weave_emit_miscdev);
	weave_registry_exit();
	weave_listeners_exit();
}
module_exit(weave_exit);

MODULE_DESCRIPTION("PMUs and tracepoints fed from user space");
MODULE_LICENSE("Dual MIT/GPL");
MODULE_VERSION("0.1.0");
