// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Defines the tracepoints that trace_amdgpu_pmu.h and trace_weave.h declare. */

/* This comes first, so that the headers which it includes define no tracepoints. */
#include "trace_classes.h"

#define CREATE_TRACE_POINTS
#include "trace_amdgpu_pmu.h"
#include "trace_weave.h"
