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

// One number for each lane.
struct Lanes {
  static constexpr size_t kCount = 8;

  Lanes() = default;
  // It is implicit, so that a plain number can stand for the same value in every lane.
  Lanes(double value) { values.fill(value); }

  double& operator[](size_t lane) { return values[lane]; }
  double operator[](size_t lane) const { return values[lane]; }

  template <class Combine>
  static Lanes each(const Lanes& a, const Lanes& b, Combine combine) {
    Lanes result;
#pragma GCC unroll 8
    for (size_t lane = 0; lane < kCount; ++lane) result[lane] = combine(a[lane], b[lane]);
    return result;
  }
  friend Lanes operator+(const Lanes& a, const Lanes& b) {
    return each(a, b, [](double x, double y) { return x + y; });
  }
  friend Lanes operator-(const Lanes& a, const Lanes& b) {
    return each(a, b, [](double x, double y) { return x - y; });
  }
  friend Lanes operator*(const Lanes& a, const Lanes& b) {
    return each(a, b, [](double x, double y) { return x * y; });
  }
  friend Lanes max(const Lanes& a, const Lanes& b) {
    return each(a, b, [](double x, double y) { return x > y ? x : y; });
  }
  friend Lanes min(const Lanes& a, const Lanes& b) {
    return each(a, b, [](double x, double y) { return x < y ? x : y; });
  }

  std::array<double, kCount> values = {};
};

// It is further than any shift, and stays finite in sums.
inline constexpr double kForever = 1e30;

// The signed time from `start` to `end`.
inline double ns_between(uint64_t start, uint64_t end) {
  return static_cast<double>(static_cast<int64_t>(end - start));
}

inline constexpr uint32_t kNoPath = UINT32_MAX;

// A point on a thread or a queue.
struct Moment {
  uint64_t time = 0;
  Lanes shift = {};
  uint32_t path = kNoPath;  // The last link of the longest path to it. See critical_path.h.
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
