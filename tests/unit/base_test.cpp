#include <gtest/gtest.h>

#include <random>

#include "base/distribution.h"
#include "base/spill_sorter.h"
#include "base/text.h"

namespace weave {
namespace {

TEST(Text, KeepsOrdinaryText) {
  EXPECT_EQ(printable("gemm<float> größe 数"), "gemm<float> größe 数");
}

TEST(Text, EscapesWhatATerminalWouldObey) {
  EXPECT_EQ(printable("a\x1b[2J\n"), "a\\x1b[2J\\x0a");
  EXPECT_EQ(printable("\xc2\x9b"), "\\xc2\\x9b");
  EXPECT_EQ(printable(std::string("\xe2\x80") + "\xae"), "\\xe2\\x80\\xae");
  EXPECT_EQ(printable("\xe6\x95"), "\\xe6\\x95");
}

TEST(Text, ElidesWholeCharacters) {
  EXPECT_EQ(elide("ääääääääääöö", 9), "ääää...öö");
  EXPECT_EQ(elide("short", 5), "short");
}

TEST(Distribution, FewValuesAreExact) {
  Distribution d;
  for (uint64_t i = 100; i >= 1; --i) d.add(i * 1'000'003);
  EXPECT_EQ(d.percentile(50), 50 * 1'000'003U);
  EXPECT_EQ(d.percentile(99), 99 * 1'000'003U);
  EXPECT_EQ(d.total(), 5050 * uint64_t{1'000'003});
}

TEST(Distribution, ManyValuesAreCloseToASort) {
  std::mt19937_64 random(1);
  Distribution d;
  std::vector<uint64_t> values(100'000);
  for (uint64_t& value : values) d.add(value = random() >> (24 + random() % 32));
  std::ranges::sort(values);
  for (const unsigned percent : {1, 50, 99}) {
    const auto exact = static_cast<double>(values[values.size() * percent / 100 - 1]);
    EXPECT_NEAR(static_cast<double>(d.percentile(percent)), exact, exact * 0.004);
  }
}

TEST(SpillSorter, AgreesWithSortWhateverItsMemory) {
  for (const size_t capacity : {1, 7, 1000, 5000}) {
    std::mt19937 random(capacity);
    SpillSorter<uint64_t> sorter(capacity);
    std::vector<uint64_t> expected(1000);
    for (uint64_t& value : expected) sorter.add(value = random() % 300);
    std::ranges::sort(expected);
    std::vector<uint64_t> got;
    sorter.drain([&](uint64_t value) { got.push_back(value); });
    EXPECT_EQ(got, expected);
  }
}

}  // namespace
}  // namespace weave
