/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Keeps track of which streams have their tracepoint enabled. */
#ifndef WEAVE_LISTENERS_H
#define WEAVE_LISTENERS_H

#include <linux/fs.h>
#include <linux/types.h>

#include "uapi/weave_schema.h"

int weave_listeners_init(void);
void weave_listeners_exit(void);
u32 weave_listeners_mask(void);
int weave_listeners_mmap(struct file *file, struct vm_area_struct *vma);

/*
 * The tracepoint core calls a stream's reg function when its first probe is
 * registered, and its unreg function when the last one is removed.
 */
#define WEAVE_DECLARE_REG_FUNCS(id, system, event, record)	\
	int weave_listeners_reg_##event(void);			\
	void weave_listeners_unreg_##event(void);
WEAVE_STREAMS(WEAVE_DECLARE_REG_FUNCS)

#endif /* WEAVE_LISTENERS_H */
