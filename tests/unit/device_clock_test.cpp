#include "adapters/common/device_clock.h"

#include <gtest/gtest.h>

#include <random>

namespace weave::adapters {
namespace {

TEST(DeviceClock, FollowsADriftingClockWithinACallsLength) {
  for (const int64_t ppm : {-200, 0, 200}) {
    std::mt19937 random(1);
    DeviceClock clock;
    const int64_t unrelated[] = {0};
    for (int64_t call = 1'000'000'000; call < 60'000'000'000; call += 5'000'000) {
      const int64_t truth = call + static_cast<int64_t>(random() % 10'000);
      const int64_t stamp = truth + 777'000'000'000 + truth * ppm / 1'000'000;
      const int64_t converted = stamp + clock.offset_for(stamp, call, call + 10'000, unrelated);
      ASSERT_GE(converted, call);
      ASSERT_LE(std::abs(converted - truth), 10'000);
    }
  }
}

TEST(DeviceClock, IsExactOnceAHostClockFits) {
  DeviceClock clock;
  const int64_t host_offsets[] = {0, 162'000'000};
  EXPECT_EQ(clock.offset_for(1'000'007'000, 1'162'000'000, 1'162'010'000, host_offsets),
            162'000'000);
}

}  // namespace
}  // namespace weave::adapters
