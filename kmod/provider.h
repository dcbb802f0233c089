/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* /dev/weave_pmu, the device through which a provider declares and feeds a PMU. */
#ifndef WEAVE_PROVIDER_H
#define WEAVE_PROVIDER_H

#include <linux/miscdevice.h>

extern struct miscdevice weave_provider_miscdev;

#endif /* WEAVE_PROVIDER_H */
