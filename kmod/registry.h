/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Creates PMUs, and attaches providers to them. */
#ifndef WEAVE_REGISTRY_H
#define WEAVE_REGISTRY_H

#include "pmu.h"

int weave_registry_init(void);
void weave_registry_exit(void);
struct weave_pmu *weave_registry_attach(const struct weave_pmu_decl *decl,
					const struct weave_device_decl *devices,
					const struct weave_counter_decl *counters);
void weave_registry_detach(struct weave_pmu *wp);

#endif /* WEAVE_REGISTRY_H */
