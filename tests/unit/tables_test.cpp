// What the tables do that no program or trace at hand brings about, and Arrow's rules of ownership,
// which the sanitized build checks.
#include <gtest/gtest.h>

#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "tables/arrow.h"
#include "tables/query.h"
#include "tables/schema.h"
#include "tables/source.h"
#include "timeline/recording.h"

namespace weave::tables {
namespace {

// Three collectives are launched by thread 1, at 110, 210 and 310.
timeline::Recording feed_collectives(timeline::Sink& sink) {
  const timeline::Emitter emitter = {.pid = 1};
  timeline::Recording recording;
  recording.names.add_name(emitter, 1, "ncclDevKernel_AllReduce");
  sink.begin_input("host", std::nullopt);
  for (uint64_t id = 1; id <= 3; ++id) {
    const uint64_t start = 100 * id + 10;
    sink.api_call(
        {.emitter = emitter, .tid = 1, .correlation = id, .start = start, .end = start + 5});
    sink.gpu_event({.emitter = emitter,
                    .correlation = id,
                    .start = start + 20,
                    .end = start + 30,
                    .kernel_id = 1});
  }
  const auto add_range = [&](uint32_t tid, timeline::Interval time, uint64_t bytes) {
    sink.range({.pid = 1, .tid = tid, .start = time.start, .end = time.end, .name = "all-reduce"});
    sink.range_bytes({.pid = 1, .range_start = time.start, .bytes = bytes});
  };
  add_range(1, {100, 120}, 64);
  add_range(1, {200, 220}, 128);
  add_range(2, {205, 400}, 999);  // It is around the last two launches, but on another thread.
  return recording;
}

class Tables : public testing::Test {
 protected:
  const timeline::Trace trace_{feed_collectives};
  analysis::Analyses analyses_{trace_, {}};
  std::shared_ptr<Source> source_ = std::make_shared<Source>(analyses_);
};

TEST_F(Tables, ACollectiveHasTheSizeOfTheRangeThatItsThreadLaunchedItIn) {
  Query query(*source_, "SELECT ifnull(bytes, -1) FROM collectives ORDER BY sequence");
  std::vector<int64_t> sizes;
  for (std::vector<Value> row; query.next(row);) sizes.push_back(row[0].integer());
  EXPECT_EQ(sizes, (std::vector<int64_t>{64, 128, -1}));
}

TEST_F(Tables, AColumnThatIsMovedOutOutlivesItsBatchAndStream) {
  const Table& table = table_named("kernels");
  std::mutex mutex;
  ArrowArrayStream stream = arrow_stream_of(table, source_, mutex);
  ArrowSchema schema{};
  ArrowArray batch{}, end{};
  ASSERT_EQ(stream.get_schema(&stream, &schema), 0);
  ASSERT_EQ(stream.get_next(&stream, &batch), 0);
  ASSERT_EQ(stream.get_next(&stream, &end), 0);
  EXPECT_EQ(end.release, nullptr);

  const ptrdiff_t index = &table.column("bytes") - table.columns.data();
  EXPECT_STREQ(schema.children[index]->name, "bytes");
  ArrowArray bytes = std::exchange(*batch.children[index], {});
  schema.release(&schema);
  batch.release(&batch);
  stream.release(&stream);
  EXPECT_EQ(source_.use_count(), 1);

  EXPECT_EQ(bytes.null_count, 1);
  EXPECT_EQ(*static_cast<const uint8_t*>(bytes.buffers[0]), 0b011);
  EXPECT_EQ(static_cast<const int64_t*>(bytes.buffers[1])[1], 128);
  bytes.release(&bytes);
  EXPECT_EQ(bytes.release, nullptr);
}

}  // namespace
}  // namespace weave::tables
