/* SPDX-License-Identifier: MIT */
/*
 * Ranges, marks and counters from your own code, recorded by
 *
 *   perf record -e 'weave:*' -- ./program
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
