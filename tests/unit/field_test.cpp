// Tests how a tracepoint's numbers are read from a sample's raw data.
#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

#include "perfdata/tracepoints.h"

namespace weave::perfdata {
namespace {

constexpr auto kNumber = Field::Storage::kNumber;

TEST(Field, ReadsOnlyItsOwnBytesWhereverItLies) {
  for (const size_t size : {1, 2, 4, 8}) {
    for (size_t offset = 0; offset + size <= 16; ++offset) {
      std::vector<std::byte> raw(16, std::byte{0x55});
      std::fill_n(&raw[offset], size, std::byte{0xff});
      raw[offset] = std::byte{0xfe};
      EXPECT_EQ(Field(offset, size, true, kNumber).number(raw), static_cast<uint64_t>(-2));
      EXPECT_EQ(Field(offset, size, false, kNumber).number(raw),
                (UINT64_MAX >> (64 - 8 * size)) - 1);
    }
  }
}

TEST(Field, IsZeroIfAbsentOrCutOffOrOfNoNumbersSize) {
  const std::vector<std::byte> raw(16, std::byte{0xff});
  for (const Field& field : {Field(), Field(14, 4, true, kNumber), Field(0, 3, true, kNumber),
                             Field(0, 16, false, kNumber)})
    EXPECT_EQ(field.number(raw), 0U);
}

}  // namespace
}  // namespace weave::perfdata
