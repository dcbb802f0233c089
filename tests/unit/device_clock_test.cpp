#include "adapters/common/device_clock.h"

#include <gtest/gtest.h>

#include <cstdint>
#include <cstdlib>
#include <random>

namespace weave::adapters {
namespace {

// For a minute, a call of 10 us is made every 5 ms, and the device stamps its command at a random
// instant within the call. The device's clock is 777 s ahead of the host's, and drifts.
TEST(DeviceClock, FollowsADriftingClockWithinACallsLength) {
  for (const int64_t ppm : {-200, 0, 200}) {
    std::mt19937 random(1);
    DeviceClock clock;
    const int64_t unrelated_host_offsets[] = {0};
    for (int64_t call = 1'000'000'000; call < 60'000'000'000; call += 5'000'000) {
      const int64_t true_time = call + static_cast<int64_t>(random() % 10'000);
      const int64_t stamp = true_time + 777'000'000'000 + true_time * ppm / 1'000'000;
      const int64_t converted =
          stamp + clock.offset_for(stamp, call, call + 10'000, unrelated_host_offsets);
      ASSERT_GE(converted, call);
      ASSERT_LE(std::abs(converted - true_time), 10'000);
    }
  }
}

// The call allows any offset from 161,993,000 to 162,003,000, and only the second clock fits that.
TEST(DeviceClock, IsExactOnceAHostClockFits) {
  DeviceClock clock;
  const int64_t host_offsets[] = {0, 162'000'000};
  EXPECT_EQ(clock.offset_for(1'000'007'000, 1'162'000'000, 1'162'010'000, host_offsets),
            162'000'000);
}

}  // namespace
}  // namespace weave::adapters
