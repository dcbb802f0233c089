/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* /dev/amdgpu_pmu_trace, the device through which programs emit trace records. */
#ifndef WEAVE_EMIT_H
#define WEAVE_EMIT_H

#include <linux/miscdevice.h>

extern struct miscdevice weave_emit_miscdev;

#endif /* WEAVE_EMIT_H */
