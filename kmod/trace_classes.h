/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The macros that make a tracepoint out of a record's list of fields. The
 * amdgpu_pmu and weave trace systems share them.
 *
 * uapi/weave_schema.h explains the lists, and has those of the records that
 * programs emit. The two records that only the module produces are here.
 */
#ifndef WEAVE_TRACE_CLASSES_H
#define WEAVE_TRACE_CLASSES_H

#include <linux/ktime.h>
#include <linux/tracepoint.h>

#include "listeners.h"
#include "trace_formats.h"
#include "uapi/weave_schema.h"

/*
 * One reading from a provider. value is the channel's total, or a gauge's level,
 * and delta is what the reading added to the total. ts is when the provider took
 * the reading, and instance is the device's name.
 *
 * The fields up to timestamp_ns are those of AMD's counter_sample. timestamp_ns
 * is when the module traced the reading, in CLOCK_MONOTONIC as AMD defines it.
 */
#define WEAVE_SAMPLE_FIELDS(NUM, TIME, TEXT)	\
	NUM(u32, counter_id)			\
	TEXT(counter_name, 0)			\
	NUM(u64, value)				\
	NUM(u64, delta)				\
	NUM(u64, timestamp_ns)			\
	TIME(ts)				\
	NUM(u64, config1)			\
	NUM(u32, device)			\
	NUM(u32, flags)				\
	NUM(s32, exponent)			\
	TEXT(pmu, 0)				\
	TEXT(instance, 0)			\
	TEXT(unit, 0)

/* The start of a gap. ts is the time of the last good reading, or 0 if there was none. */
#define WEAVE_GAP_FIELDS(NUM, TIME, TEXT)	\
	NUM(u32, counter_id)			\
	TEXT(counter_name, 0)			\
	TIME(ts)				\
	NUM(u64, config1)			\
	NUM(u32, device)			\
	NUM(u32, cause)				\
	TEXT(pmu, 0)				\
	TEXT(instance, 0)

/* These records never leave the kernel, so their strings are pointers and need no size. */
#define WEAVE_POINTER_TEXT(name, size) const char *name;

struct weave_sample_record {
	WEAVE_SAMPLE_FIELDS(WEAVE_STRUCT_NUM, WEAVE_STRUCT_TIME, WEAVE_POINTER_TEXT)
};

struct weave_gap_record {
	WEAVE_GAP_FIELDS(WEAVE_STRUCT_NUM, WEAVE_STRUCT_TIME, WEAVE_POINTER_TEXT)
};

/*
 * Strings use __dynamic_array() and memcpy(), because the arguments of the usual
 * __assign_str() differ between kernels. The format is the same as __string()'s.
 */
#define WEAVE_ENTRY_NUM(type, name)	__field(type, name)
#define WEAVE_ENTRY_TIME(name)		__field(u64, name)
#define WEAVE_ENTRY_TEXT(name, size)	__dynamic_array(char, name, strlen(r->name) + 1)

#define WEAVE_ASSIGN_NUM(type, name)	__entry->name = r->name;
#define WEAVE_ASSIGN_TIME(name)		__entry->name = r->name;
#define WEAVE_ASSIGN_TEXT(name, size)	\
	memcpy(__get_dynamic_array(name), r->name, __get_dynamic_array_len(name));

/* The extra level expands WEAVE_PRINT_<record> before TP_printk() splits its arguments. */
#define WEAVE_PRINTK(...) TP_printk(__VA_ARGS__)

/*
 * Declares the tracepoint @event, which takes a struct weave_<record>_record.
 * It has that record's @FIELDS, and then emit_ts. @reg and @unreg are called
 * when it is enabled and disabled, and may be NULL.
 */
#define WEAVE_TRACEPOINT(event, record, FIELDS, reg, unreg)				\
	TRACE_EVENT_FN(event,								\
		TP_PROTO(const struct weave_##record##_record *r),			\
		TP_ARGS(r),								\
		TP_STRUCT__entry(							\
			FIELDS(WEAVE_ENTRY_NUM, WEAVE_ENTRY_TIME, WEAVE_ENTRY_TEXT)	\
			__field(u64, emit_ts)						\
		),									\
		TP_fast_assign(								\
			FIELDS(WEAVE_ASSIGN_NUM, WEAVE_ASSIGN_TIME, WEAVE_ASSIGN_TEXT)	\
			__entry->emit_ts = ktime_get_boottime_ns();			\
		),									\
		WEAVE_PRINTK(WEAVE_PRINT_##record),					\
		reg, unreg)

/* Declares a stream's tracepoint. listeners.c tells programs when it is enabled. */
#define WEAVE_STREAM_TRACEPOINT(event, record, FIELDS)	\
	WEAVE_TRACEPOINT(event, record, FIELDS,		\
			 weave_listeners_reg_##event, weave_listeners_unreg_##event)

#endif /* WEAVE_TRACE_CLASSES_H */
