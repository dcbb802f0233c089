#include <gtest/gtest.h>

#include <cstdint>
#include <protozero/pbf_writer.hpp>
#include <string>

#include "export/in_place_encoder.h"

namespace weave::exporters {
namespace {

// The counts of values take a message's length from one byte up to three.
TEST(InPlaceEncoder, WritesTheSameBytesAsProtozero) {
  for (const uint64_t count : {0, 1, 10, 11, 12, 13, 14, 1636, 1637, 1638, 1639, 5000}) {
    std::string expected;
    {
      protozero::pbf_writer top(expected);
      protozero::pbf_writer outer(top, 1);
      outer.add_uint64(8, UINT64_MAX);
      {
        protozero::pbf_writer inner(outer, 11);
        inner.add_uint64(9, 300);
        for (uint64_t i = 0; i < count; ++i) inner.add_fixed64(47, i);
      }
      outer.add_uint64(10, 0);
    }

    std::string written(expected.size(), '\0');
    InPlaceEncoder encoder(written.data());
    encoder.add_message(1, [&] {
      encoder.add_varint(8, UINT64_MAX);
      encoder.add_message(11, [&] {
        encoder.add_varint(9, 300);
        for (uint64_t i = 0; i < count; ++i) encoder.add_fixed64(47, i);
      });
      encoder.add_varint(10, 0);
    });
    EXPECT_EQ(encoder.size(), expected.size()) << count;
    EXPECT_EQ(written, expected) << count;
  }
}

}  // namespace
}  // namespace weave::exporters
