// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Instantiates the tracepoints. */
#include "trace_classes.h"

#define CREATE_TRACE_POINTS
#include "trace_amdgpu_pmu.h"
#include "trace_weave.h"
