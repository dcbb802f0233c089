// Pins the ioctl numbers and the struct sizes that have been released, since programs that are
// already built depend on them. tests/support/abi.py checks the layouts against the module itself.
#include <gmock/gmock.h>

#include <cstddef>
#include <cstdint>
#include <vector>

#include "emit/weave.h"
#include "uapi/weave_emit.h"
#include "uapi/weave_provide.h"

namespace {

using testing::ElementsAre;

TEST(Abi, RequestsKeepTheirNumbers) {
  const uint64_t amd_requests[] = {WEAVE_IOC_V1_DISPATCH, WEAVE_IOC_V1_HSA_API,
                                   WEAVE_IOC_V1_HIP_API,  WEAVE_IOC_V1_BATCH,
                                   WEAVE_IOC_V1_ENABLED,  WEAVE_IOC_V1_VERSION};
  EXPECT_THAT(amd_requests,
              ElementsAre(0x40404701, 0x40684702, 0x40684703, 0x40104704, 0x80044705, 0x80044706));
  const uint64_t weave_requests[] = {WEAVE_IOC_EMIT, WEAVE_IOC_DECLARE, WEAVE_IOC_WANTED,
                                     WEAVE_IOC_PUSH};
  EXPECT_THAT(weave_requests, ElementsAre(0x40104740, 0x41084750, 0x98084751, 0x40104752));
}

TEST(Abi, StreamsKeepTheirNumbersAndSizes) {
#define SIZE(id, system, event, record) sizeof(weave_##record##_record),
  std::vector<size_t> sizes = {WEAVE_STREAMS(SIZE)};
  // Streams may be appended, so only those that have been released are compared.
  constexpr size_t kReleasedStreams = 18;
  sizes.resize(kReleasedStreams);
  EXPECT_THAT(sizes, ElementsAre(128, 104, 104, 48, 1040, 200, 136, 128, 104, 48, 1040, 200, 136,
                                 272, 280, 264, 136, 248));
  const size_t others[] = {sizeof(weave_counter_decl), sizeof(weave_device_decl),
                           sizeof(weave_reading), sizeof(struct weave_range),
                           offsetof(weave_gate, probes)};
  EXPECT_THAT(others, ElementsAre(112, 32, 32, 24, 12));
}

}  // namespace
