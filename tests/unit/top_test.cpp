// The layout of `top`, for more GPUs and odder sizes than a test machine has.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "base/text.h"
#include "top/layout.h"

namespace weave::top {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr uint64_t kMs = 1'000'000;

analysis::IdleCause cause_in(analysis::Cause cause, const std::string& function, uint64_t ns) {
  analysis::Where where;
  where.function = function;
  where.file = "/src/train.py";
  where.line = 31;
  where.ns = ns;
  return {.cause = cause, .ns = ns, .where = {where}, .calls = {}, .remedies = {}};
}

// Each GPU is busier than the one before it. Only the even ones have a reading of their power.
View view_of(uint32_t gpu_count) {
  Figures figures = {.time = {0, 1000 * kMs}};
  for (uint32_t id = 0; id < gpu_count; ++id) {
    GpuFigures gpu = {{.id = id, .host = "", .name = "H100", .identity = ""}};
    gpu.busy_ns = (500 + id) * kMs;
    gpu.step = {.ns = 120 * kMs};
    if (id % 2 == 0) gpu.watts = 300;
    gpu.idle = {cause_in(analysis::Cause::kHostCompute, fmt::format("decode{}", id), 300 * kMs),
                cause_in(analysis::Cause::kSleep, "nap\x1b[2J", 100 * kMs)};
    gpu.kernels = {{"gemm", 10, 400 * kMs}, {"ядро\x1b[2J" + std::string(200, 'x'), 10, 50 * kMs}};
    figures.gpus.push_back(gpu);
  }
  figures.network = {{"eth0", 2e6, 1e6}, {"lo", 10, 10}, {"eth1", 0, 0}};
  figures.losses = {{"kernels", "the ring was full", 1200}};
  return {.title = "python train.py", .figures = figures};
}

std::string screen_of(const View& view, Size size) {
  std::string text;
  for (const Line& line : lay_out_screen(view, {"one", "two", "three"}, size))
    text += line.text + "\n";
  return text;
}

TEST(TopLayout, EightGpusFitTheUsualTerminal) {
  View view = view_of(8);
  view.figures->losses.clear();
  const std::string screen = screen_of(view, {80, 24});
  for (int id = 0; id < 8; ++id)
    EXPECT_THAT(screen, HasSubstr(fmt::format("30 %  in decode{} (train.py:31), computing", id)));
  EXPECT_THAT(screen, HasSubstr("GPU 0  busy   50 %  step 120 ms    power 300 W  kernel gemm\n"));
  EXPECT_THAT(screen, HasSubstr("Left out: 8 smaller causes, 8 smaller kernels\n"));
  EXPECT_THAT(screen, testing::EndsWith("two\nthree\n"));
}

TEST(TopLayout, LossesTakeTheirRowFromTheOutputAndNotFromAGpu) {
  const std::string screen = screen_of(view_of(8), {80, 24});
  EXPECT_THAT(screen, HasSubstr("Lost     1,200 of kernels: the ring was full\n"));
  EXPECT_THAT(screen, HasSubstr("in decode7"));
}

TEST(TopLayout, AMissingReadingIsMarked) {
  const std::string screen = screen_of(view_of(4), {80, 40});
  EXPECT_THAT(screen, HasSubstr("GPU 1  busy   50 %  step 120 ms    power n/a    H100\n"));
  EXPECT_THAT(screen, HasSubstr("Power    2 GPUs 600 W, CPUs not measured\n"));
  EXPECT_THAT(screen, HasSubstr("Network  eth0: 2 MB/s in, 1 MB/s out; 1 more active\n"));
  EXPECT_THAT(screen, HasSubstr("Disk     not measured\n"));
  EXPECT_THAT(screen, Not(HasSubstr("Left out")));
}

TEST(TopLayout, AShortScreenKeepsTheIdlestGpus) {
  const std::string screen = screen_of(view_of(8), {80, 10});
  EXPECT_THAT(screen, HasSubstr("GPU 3 "));
  EXPECT_THAT(screen, HasSubstr("Left out: 4 busier GPUs"));
}

TEST(TopLayout, EverySizeIsFilledWithPrintableText) {
  const View view = view_of(3);
  for (size_t rows = 1; rows < 30; ++rows) {
    for (const size_t width : {1U, 2U, 13U, 30U, 60U, 200U}) {
      const std::vector<Line> lines = lay_out_screen(view, {"\x1b]2;title\a"}, {width, rows});
      ASSERT_EQ(lines.size(), rows);
      for (const Line& line : lines) {
        ASSERT_LE(columns(line.text), width);
        ASSERT_EQ(line.text, printable(line.text));
      }
    }
  }
}

}  // namespace
}  // namespace weave::top
