// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * weave_pmu: PMUs and tracepoints that user space feeds, for stock perf.
 *
 * It is to PMUs what FUSE is to file systems: it touches no hardware. It
 * cannot count per task, and a counter's sample names whichever task its timer
 * interrupted. The interfaces are in uapi/ and Documentation/abi.md.
 */
#include <linux/module.h>

#include "devices.h"
#include "listeners.h"
#include "pmu.h"

static int __init weave_init(void)
{
	int err;

	err = weave_listeners_init();
	if (err)
		return err;
	err = weave_registry_init();
	if (err)
		goto listeners;
	err = misc_register(&weave_emit_device);
	if (err)
		goto registry;
	err = misc_register(&weave_provider_device);
	if (err)
		goto emit;
	return 0;

emit:
	misc_deregister(&weave_emit_device);
registry:
	weave_registry_exit();
listeners:
	weave_listeners_exit();
	return err;
}
module_init(weave_init);

static void __exit weave_exit(void)
{
	misc_deregister(&weave_provider_device);
	misc_deregister(&weave_emit_device);
	weave_registry_exit();
	weave_listeners_exit();
}
module_exit(weave_exit);

MODULE_DESCRIPTION("PMUs and tracepoints fed from user space");
MODULE_LICENSE("Dual MIT/GPL");
MODULE_VERSION("0.1.0");
