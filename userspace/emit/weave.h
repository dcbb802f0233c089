/* SPDX-License-Identifier: MIT */
/*
 * Ranges, marks and counters from your own code, recorded by
 *
 *   perf weave record -- ./program
 *
 * Link with -lweave. Every call is thread-safe, is safe after fork(), and does not change errno.
 * While nothing records them, ranges, marks, counters and gauges make no system call.
 * weave_start(), weave_stop() and weave_dump() do make some under `perf weave record`, even while
 * it is paused.
 *
 * The names of ranges and marks are cut off at 255 bytes, those of counters and gauges at 63, and
 * units at 15.
 */
#ifndef WEAVE_H
#define WEAVE_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A range that has begun. Its fields are private to libweave. */
struct weave_range {
  uint64_t id;
  uint64_t start;
  const char* name;
};

/* name must stay valid until the range ends. Ranges may nest, overlap and end on another thread. */
struct weave_range weave_range_begin(const char* name);
/* Ending a range again does nothing. */
void weave_range_end(struct weave_range* range);

/* Marks an instant. */
void weave_mark(const char* name);

/* Adds to a running total, such as images decoded. unit may be NULL. */
void weave_counter_add(const char* name, int64_t increase, const char* unit);
/*
 * Sets a level, such as a queue's depth. 15 significant digits are kept. A NaN or an infinity is
 * counted as a lost record.
 */
void weave_gauge_set(const char* name, double level, const char* unit);

/* Returns nonzero if any of the above is being recorded. Use it to skip building a costly name. */
int weave_recording(void);

/*
 * Resume and pause the `perf weave record` that started this program, for all of its processes.
 * They wait until that has happened, and return 0 or an errno. The errno is ENOTCONN if there is no
 * such recording.
 */
int weave_start(void);
int weave_stop(void);

/*
 * Has the `perf weave record --last TIME` that started this program write its window to a file. It
 * does not wait for the writing, and returns 0 or an errno: ENOTCONN as above, ENOTSUP if the
 * recording has no --last, or EDQUOT once there have been --max-dumps dumps.
 */
int weave_dump(void);

/*
 * The rest of the C interface is private to libweave. It checks inline whether anything is being
 * recorded, so that a range that is not recorded costs no call into the library.
 */
struct weave_gate {
  const volatile uint32_t* mapped;
  volatile uint32_t enabled;
  volatile uint16_t probes;
};
extern const struct weave_gate* const weave_the_gate;

static inline struct weave_range weave_range_begin_inline(const char* name) {
  const struct weave_gate* gate = weave_the_gate;
  struct weave_range idle = {0, 0, name};
  return (*gate->mapped | gate->enabled | gate->probes) != 0 ? weave_range_begin(name) : idle;
}

static inline void weave_range_end_inline(struct weave_range* range) {
  if (range && range->id != 0) {
    /* Passing the address of a copy lets the compiler keep the caller's range in registers. */
    struct weave_range copy = *range;
    range->id = 0;
    weave_range_end(&copy);
  }
}

#define weave_range_begin(name) weave_range_begin_inline(name)
#define weave_range_end(range) weave_range_end_inline(range)

#ifdef __cplusplus
}

namespace weave {

/* A range that lasts as long as its scope. */
class Range {
 public:
  explicit Range(const char* name) : range_(weave_range_begin(name)) {}
  ~Range() { weave_range_end(&range_); }
  Range(const Range&) = delete;
  Range& operator=(const Range&) = delete;

 private:
  weave_range range_;
};

}  // namespace weave
#endif

#endif /* WEAVE_H */
