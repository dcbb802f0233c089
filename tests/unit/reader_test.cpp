// Tests the reader on random recordings from fixed seeds. What is written must be read back, and a
// file that is cut off anywhere must give the samples before the cut.
#include "perfdata/reader.h"

#include <gmock/gmock.h>

#include "perfdata/sample.h"
#include "unit/writer.h"

namespace weave::perfdata {
namespace {

using test::WrittenSample;
using testing::HasSubstr;

// No kernel or perf has records of these types, so the reader must skip them.
constexpr uint32_t kUnknownKernelRecord = 40;
constexpr uint32_t kUnknownUserRecord = 120;

constexpr uint64_t kFieldsOfVaryingLength =
    PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW | PERF_SAMPLE_BRANCH_STACK |
    PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER | PERF_SAMPLE_REGS_INTR;

struct Recording {
  std::string bytes;
  std::vector<WrittenSample> samples;
};

// The seed's remainders choose a file or a pipe, the compression and the size of an attr.
// Everything else is random.
Recording make_recording(unsigned seed, size_t count) {
  std::mt19937_64 random(seed);
  test::Writer writer(seed % 5 == 0 ? 200 : sizeof(perf_event_attr));
  std::vector<uint64_t> types(1 + random() % 3);
  for (uint64_t& type : types) {
    const uint64_t weights[] = {0, PERF_SAMPLE_WEIGHT, PERF_SAMPLE_WEIGHT_STRUCT};
    type = random() & ((1 << 24) - 1) & ~uint64_t{PERF_SAMPLE_WEIGHT | PERF_SAMPLE_AUX};
    // Half of the events have no field of varying length.
    if (random() % 2 == 0) type &= ~kFieldsOfVaryingLength;
    type |= weights[random() % 3];
    writer.add_event("event", type, random() % 32);
  }

  Recording recording;
  for (size_t i = 0; i < count; ++i) {
    const size_t event = random() % types.size();
    const auto value = [&](uint64_t bits) {
      return (types[event] & bits) != 0 ? random() % 1'000'000 : 0;
    };
    writer.add_sample(recording.samples.emplace_back(
        WrittenSample{.event = event,
                      .time = value(PERF_SAMPLE_TIME),
                      .weight = value(PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT),
                      .phys_addr = random(),
                      .data_page_size = value(PERF_SAMPLE_DATA_PAGE_SIZE)}));
    if (random() % 8 == 0)
      writer.data += test::record(random() % 2 == 0 ? kUnknownKernelRecord : kUnknownUserRecord,
                                  std::string(16, 'u'));
    if (random() % 8 == 0)
      writer.data +=
          test::record(test::kAuxtrace, test::pack(uint64_t{24}) + std::string(32, '\0')) +
          std::string(24, '\x09');
  }
  // AUX data is never compressed, so those forms get a recording without it.
  if (seed % 3 != 0) {
    writer.data.clear();
    for (const WrittenSample& sample : recording.samples) writer.add_sample(sample);
    writer.compress(seed % 3 == 1 ? test::kCompressed : test::kCompressed2);
  }
  recording.bytes = seed % 2 == 0 ? writer.as_file() : writer.as_pipe();
  return recording;
}

std::vector<WrittenSample> read_back(std::string_view bytes, Warnings& warnings) {
  const test::MemoryFile file(bytes);
  Reader reader(file.path());
  std::vector<WrittenSample> samples;
  reader.read(
      [&](const Record& record, const Event& event) {
        Sample sample;
        if (!parse_sample(record.body, event.attr, sample)) return false;
        if (const auto fixed = FixedLayout::of(event.attr)) {
          EXPECT_EQ(
              std::tuple(fixed->size, fixed->phys_addr(record.body), fixed->weight(record.body)),
              std::tuple(record.body.size(), sample.phys_addr, sample.weight));
        }
        samples.push_back({.event = event.index,
                           .time = sample.time,
                           .weight = sample.weight,
                           .phys_addr = sample.phys_addr,
                           .data_page_size = sample.data_page_size});
        return true;
      },
      [](const Record& /*record*/) {});
  warnings = reader.warnings();
  return samples;
}

TEST(Reader, RefusesRecordsThatExpandWithoutEnd) {
  test::Writer writer(sizeof(perf_event_attr));
  writer.add_event("event", PERF_SAMPLE_TIME, 0);
  const std::string one = test::record(kUnknownUserRecord, std::string(32760, 'u'));
  while (writer.data.size() < 8 << 20) writer.data += one;
  writer.compress(test::kCompressed);
  const std::string frame = writer.data;
  for (int i = 0; i < 10'000; ++i) writer.data += frame;
  Warnings warnings;
  read_back(writer.as_file(), warnings);
  EXPECT_THAT(warnings, testing::Contains(HasSubstr("expands further")));
}

TEST(Reader, ReadsBackWhatWasWritten) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    const Recording recording = make_recording(seed, seed < 12 ? 20'000 : 100);
    Warnings warnings;
    ASSERT_TRUE(read_back(recording.bytes, warnings) == recording.samples) << "seed " << seed;
    ASSERT_EQ(warnings, Warnings()) << "seed " << seed;
  }
}

TEST(Reader, ACutAtAnyByteGivesAPrefix) {
  for (unsigned seed = 0; seed < 12; ++seed) {
    const Recording recording = make_recording(seed, 12);
    size_t before = 0;
    for (size_t size = 0; size <= recording.bytes.size(); ++size) {
      SCOPED_TRACE(fmt::format("seed {}, {} bytes", seed, size));
      Warnings warnings;
      std::vector<WrittenSample> samples;
      try {
        samples = read_back(std::string_view(recording.bytes).substr(0, size), warnings);
      } catch (const Error& error) {
        warnings.emplace_back(error.what());
      }
      ASSERT_GE(samples.size(), before);
      ASSERT_TRUE(std::equal(samples.begin(), samples.end(), recording.samples.begin()));
      // A pipe that ends between two records looks whole.
      ASSERT_TRUE(seed % 2 != 0 || warnings.empty() == (size == recording.bytes.size()));
      before = samples.size();
    }
    EXPECT_EQ(before, recording.samples.size());
  }
}

TEST(Reader, DamageIsReportedWithItsOffset) {
  test::Writer writer;
  writer.add_event("event", 0);
  writer.add_sample({});
  const size_t offset = writer.as_pipe().size();
  writer.data += test::record(PERF_RECORD_SAMPLE, "") + std::string(8, '\0');
  writer.add_sample({});
  Warnings warnings;
  EXPECT_EQ(read_back(writer.as_pipe(), warnings).size(), 1);
  EXPECT_THAT(warnings,
              testing::ElementsAre(HasSubstr(fmt::format("damaged at byte {}", offset + 8)),
                                   HasSubstr(fmt::format("first at byte {}", offset))));
}

}  // namespace
}  // namespace weave::perfdata
