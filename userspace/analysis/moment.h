// The arithmetic of a replay.
//
// A replay keeps each event's recorded time, and works out how far a change would move it. That is
// its shift. Several changes are replayed at once, each in a lane of its own, since finding what
// depends on what costs far more than the sums. Lane 0 changes nothing.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

namespace weave::analysis {

// One number for each lane. They are kept in pairs, which every CPU works on at once.
class Lanes {
 public:
  static constexpr size_t kCount = 8;

  Lanes() = default;
  // It is implicit, so that a plain number can stand for the same value in every lane.
  Lanes(double value) { pairs_.fill(Pair{value, value}); }

  double operator[](size_t lane) const { return pairs_[lane / 2][lane % 2]; }
  void set(size_t lane, double value) { pairs_[lane / 2][lane % 2] = value; }

  friend Lanes operator+(const Lanes& a, const Lanes& b) {
    return each(a, b, [](Pair x, Pair y) { return x + y; });
  }
  friend Lanes operator-(const Lanes& a, const Lanes& b) {
    return each(a, b, [](Pair x, Pair y) { return x - y; });
  }
  friend Lanes operator*(const Lanes& a, const Lanes& b) {
    return each(a, b, [](Pair x, Pair y) { return x * y; });
  }
  friend Lanes max(const Lanes& a, const Lanes& b) {
    return each(a, b, [](Pair x, Pair y) { return x > y ? x : y; });
  }
  friend Lanes min(const Lanes& a, const Lanes& b) {
    return each(a, b, [](Pair x, Pair y) { return x < y ? x : y; });
  }

 private:
  using Pair = double __attribute__((vector_size(2 * sizeof(double))));

  template <class Combine>
  static Lanes each(const Lanes& a, const Lanes& b, Combine combine) {
    Lanes result;
#pragma GCC unroll 4
    for (size_t i = 0; i < kCount / 2; ++i) result.pairs_[i] = combine(a.pairs_[i], b.pairs_[i]);
    return result;
  }

  std::array<Pair, kCount / 2> pairs_ = {};
};

// It is further than any shift, and stays finite in sums.
inline constexpr double kForever = 1e30;

// The signed time from `start` to `end`.
inline double ns_between(uint64_t start, uint64_t end) {
  return static_cast<double>(static_cast<int64_t>(end - start));
}

// One stretch of the longest path to some event. See critical_path.h.
struct PathLink {
  static constexpr uint32_t kNone = UINT32_MAX;

  uint64_t since = 0;
  uint32_t previous = kNone;  // An index into the PathLog.
  uint32_t owner = kNone;     // The operation or the thread.

  bool operator==(const PathLink&) const = default;
};

// A point on a thread or a queue.
struct Moment {
  uint64_t time = 0;
  Lanes shift = {};
  PathLink path = {};
};

// Moves an event that has to follow several others.
//
// The one that it followed most closely in the recording decided its time, and keeps its distance.
// Each of the others needs only its usual delay, and so has some slack before it would matter.
class Join {
 public:
  explicit Join(uint64_t time) : time_(time) {}

  void follow(const Moment& earlier, uint64_t usual_delay_ns) {
    const double slack =
        std::max(0.0, ns_between(earlier.time, time_) - static_cast<double>(usual_delay_ns));
    latest_ = max(latest_, earlier.shift - slack);
    const double room = slack - earlier.shift[0];
    if (room > least_room_ || (room == least_room_ && earlier.time <= decider_.time)) return;
    least_room_ = room;
    decider_ = earlier;
  }

  bool is_empty() const { return least_room_ == kForever; }
  // The part of the wait that nothing so far accounts for.
  double unexplained_ns() const { return least_room_; }
  const Moment& decider() const { return decider_; }
  // How early the event could be, if none of these had decided its time.
  const Lanes& earliest_shift() const { return latest_; }
  Lanes shift() const { return max(latest_, decider_.shift - decider_.shift[0]); }

 private:
  uint64_t time_;
  Lanes latest_ = -kForever;
  double least_room_ = kForever;
  Moment decider_;
};

}  // namespace weave::analysis
