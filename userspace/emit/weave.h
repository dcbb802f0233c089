/* SPDX-License-Identifier: MIT */
/*
 * Ranges, marks and counters from your own code, recorded by
 *
 *   perf weave record -- ./program
 *
 * Link with -lweave. Every call is thread-safe, is safe after fork(), keeps errno, and makes no
 * system call unless someone is recording. Names are cut at 255 bytes, those of counters at 63
 * and units at 15.
 */
#ifndef WEAVE_H
#define WEAVE_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* An open range. Its fields are libweave's. */
struct weave_range {
  uint64_t id;
  uint64_t start;
  const char* name;
};

/* name must live until the range ends. Ranges may nest, overlap and end on another thread. */
struct weave_range weave_range_begin(const char* name);
/* Ending a range again does nothing. */
void weave_range_end(struct weave_range* range);

void weave_mark(const char* name);

/* Adds to a running total, such as images decoded. unit may be NULL. */
void weave_counter_add(const char* name, int64_t increase, const char* unit);
/* Sets a level, such as a queue's depth, to 15 digits. NaN and infinities count as lost. */
void weave_gauge_set(const char* name, double level, const char* unit);

/* Nonzero if someone records any of the above: lets you skip building a costly name. */
int weave_recording(void);

/*
 * Resume and pause the `perf weave record` that started this program, for all of its processes.
 * They return once that has happened: 0, or an errno; ENOTCONN if there is no such recording.
 */
int weave_start(void);
int weave_stop(void);

/* The rest is libweave's. It spares an unrecorded range the calls into the library. */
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
    struct weave_range copy = *range; /* Lets the caller keep its own in registers. */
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
