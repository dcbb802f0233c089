/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef WEAVE_LISTENERS_H
#define WEAVE_LISTENERS_H

#include <linux/fs.h>
#include <linux/types.h>

int weave_listeners_init(void);
void weave_listeners_exit(void);
u32 weave_listeners_mask(void);
int weave_listeners_mmap(struct file *file, struct vm_area_struct *vma);

#endif /* WEAVE_LISTENERS_H */
