// Tests the helpers in base/.
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "base/background.h"
#include "base/distribution.h"
#include "base/error.h"
#include "base/saved_text.h"
#include "base/spill_sorter.h"
#include "base/strings.h"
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

TEST(Strings, SplitLeavesOutEmptyParts) {
  EXPECT_EQ(join(split(",a, b,,c ", ", "), "|"), "a|b|c");
  EXPECT_TRUE(split("", ",").empty());
  EXPECT_EQ(trim(" \ta b\r\n"), "a b");
}

TEST(SavedText, DecodesUtf16InBothByteOrders) {
  using namespace std::string_view_literals;
  EXPECT_EQ(to_plain_text("\xff\xfez\0\x3d\xd8\x00\xde\r\0\n\0"sv), "z\U0001f600\n");
  EXPECT_EQ(to_plain_text("\xfe\xff\0z\xd8\x3d\xde\x00\0\r\0\n"sv), "z\U0001f600\n");
  EXPECT_EQ(to_plain_text("y\0z\0"sv), "yz");
  // Half a character, in the middle or at the end, does not lose the rest of the text.
  EXPECT_EQ(to_plain_text("\xff\xfey\0\x3d\xd8z\0\x3d"sv), "yz");
}

TEST(SavedText, UnifiesLineEnds) { EXPECT_EQ(to_plain_text("w\r\r\nx\r\ny\rz\x1a"), "w\nx\ny\nz"); }

TEST(Distribution, FewValuesAreExact) {
  Distribution distribution;
  for (uint64_t i = 100; i >= 1; --i) distribution.add(i * 1'000'003);
  EXPECT_EQ(distribution.percentile(50), 50 * 1'000'003U);
  EXPECT_EQ(distribution.percentile(99), 99 * 1'000'003U);
  EXPECT_EQ(distribution.total(), 5050 * uint64_t{1'000'003});
}

TEST(Distribution, ManyValuesAreCloseToASort) {
  std::mt19937_64 random(1);
  Distribution distribution;
  std::vector<uint64_t> values(100'000);
  for (uint64_t& value : values) distribution.add(value = random() >> (24 + random() % 32));
  std::ranges::sort(values);
  for (const unsigned percent : {1, 50, 99}) {
    const auto exact = static_cast<double>(values[values.size() * percent / 100 - 1]);
    EXPECT_NEAR(static_cast<double>(distribution.percentile(percent)), exact, exact * 0.004);
  }
}

TEST(Distribution, MergingIsLikeAddingEachValue) {
  for (const auto& [first_count, second_count] :
       {std::pair(10, 20), {10, 1100}, {1100, 10}, {1000, 1000}, {1100, 1130}}) {
    std::mt19937_64 random(1);
    Distribution first, second, all;
    for (int i = 0; i < first_count + second_count; ++i) {
      const uint64_t value = random() >> 40;
      (i < first_count ? first : second).add(value);
      all.add(value);
    }
    first.merge(second);
    EXPECT_EQ(first.count(), all.count());
    EXPECT_EQ(first.total(), all.total());
    for (const unsigned percent : {1, 50, 99})
      EXPECT_EQ(first.percentile(percent), all.percentile(percent));
  }
}

TEST(Background, WaitingThrowsWhatTheJobThrew) {
  Background background;
  background.start([] { throw Error("the disk is full"); });
  EXPECT_THROW(background.wait(), Error);
  EXPECT_NO_THROW(background.wait());
}

TEST(SpillSorter, AgreesWithSortHoweverLateItemsCome) {
  for (const size_t capacity : {100, 5000}) {
    for (const size_t lateness : {size_t{1}, capacity / 4, capacity, 2 * capacity}) {
      SpillSorter<uint64_t> sorter(capacity);
      const size_t count = 2 * capacity + 7;
      for (size_t i = 0; i < count; ++i) {
        if (i % 64 != 0) sorter.add(i);
        if (i >= lateness && (i - lateness) % 64 == 0) sorter.add(i - lateness);
      }
      for (size_t i = count - lateness; i < count; ++i) {
        if (i % 64 == 0) sorter.add(i);
      }
      uint64_t next = 0;
      for (const uint64_t value : sorter.sorted()) ASSERT_EQ(value, next++);
      EXPECT_EQ(next, count) << capacity << " " << lateness;
    }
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

TEST(SpillSorter, MergesSortedRunsThatOverlap) {
  for (const size_t capacity : {3000, 100'000}) {
    SpillSorter<uint64_t> sorter(capacity);
    std::vector<uint64_t> expected(20'000);
    for (size_t i = 0; i < expected.size(); ++i) sorter.add(expected[i] = i % 700 + i / 700 * 90);
    std::ranges::sort(expected);
    EXPECT_TRUE(std::ranges::equal(sorter.sorted(), expected));
  }
}

}  // namespace
}  // namespace weave
