#include "counters/sources/gpu_metrics.h"

#include <cstring>

#include "base/error.h"

namespace weave::sources {
namespace {

// Every table starts with its size in two bytes, then its format and its revision.
constexpr size_t kHeaderSize = 4, kFormatOffset = 2, kRevisionOffset = 3;
constexpr uint8_t kDiscreteFormat = 1;  // APUs have formats 2 and 3.

struct Field {
  uint16_t offset = 0;  // 0 means that the table lacks the field.
  uint8_t size = 2;
};

struct Layout {
  uint8_t format, first_revision, last_revision;
  uint16_t least_size;  // A table of this size holds all that we read.
  std::array<Field, kGpuMetrics> fields;
};

// The fields are in the order of GpuMetric.
// clang-format off
constexpr Layout kLayouts[] = {
    //             load  memory power     gfx      energy   clock  memory  edge junction memory throttling, ticks
    {1, 0, 0, 72,  {{{28}, {30}, {34},     {},       {36, 4}, {54},  {58},  {16}, {18}, {20}, {68, 4}}}},
    {1, 1, 3, 72,  {{{16}, {18}, {22},     {},       {24, 8}, {54},  {58},  {4},  {6},  {8},  {68, 4}}}},
    {1, 4, 4, 282, {{{12}, {14}, {10},     {},       {24, 8}, {240}, {280}, {},   {4},  {6},  {40, 4}}}},
    {1, 5, 5, 354, {{{12}, {14}, {10},     {},       {88, 8}, {312}, {352}, {},   {4},  {6},  {104, 4}}}},
    {1, 6, 6, 306, {{{12}, {14}, {10},     {},       {16, 8}, {264}, {304}, {},   {4},  {6},  {}, {36, 4}}}},
    {1, 7, 8, 338, {{{12}, {14}, {10},     {},       {24, 8}, {296}, {336}, {},   {4},  {6},  {}, {44, 4}}}},
    {2, 0, 0, 116, {{{40}, {},   {44},     {50},     {},      {80},  {84},  {16}, {},   {},   {112, 4}}}},
    {2, 1, 4, 112, {{{28}, {},   {40},     {46},     {},      {76},  {80},  {4},  {},   {},   {108, 4}}}},
    {3, 0, 0, 256, {{{42}, {},   {112, 4}, {124, 4}, {},      {174}, {186}, {4},  {},   {},   {}, {228, 4}}}},
};
// clang-format on

const Layout& layout_of(Bytes table) {
  if (table.size() < kHeaderSize) throw Error("gpu_metrics is too short for its header");
  const size_t size = static_cast<size_t>(table[0]) | static_cast<size_t>(table[1]) << 8;
  const auto format = static_cast<uint8_t>(table[kFormatOffset]);
  const auto revision = static_cast<uint8_t>(table[kRevisionOffset]);
  for (const Layout& layout : kLayouts) {
    if (layout.format != format || revision < layout.first_revision ||
        revision > layout.last_revision)
      continue;
    if (size < layout.least_size || size > table.size())
      throw Error("gpu_metrics {}.{} has the wrong size, {}", format, revision, size);
    return layout;
  }
  throw Error("gpu_metrics has the unknown version {}.{}", format, revision);
}

// A field that the firmware does not fill in has all its bits set.
std::optional<uint64_t> read_field(Bytes table, Field field) {
  if (field.offset == 0) return std::nullopt;
  uint64_t value = 0;
  memcpy(&value, &table[field.offset], field.size);
  const uint64_t all_ones = UINT64_MAX >> (64 - 8 * field.size);
  return value == all_ones ? std::nullopt : std::optional(value);
}

// The table has a row of counts, one for each reason to throttle: PROCHOT, the power limits and the
// temperatures. The layout gives the first, and this returns the sum of the others.
uint64_t other_throttle_ticks(Bytes table, const Layout& layout) {
  const int reasons = layout.format == kDiscreteFormat ? 5 : 7;
  Field field = layout.fields[kThrottleTicks];
  uint64_t ticks = 0;
  for (int reason = 1; reason < reasons; ++reason) {
    field.offset += field.size;
    ticks += read_field(table, field).value_or(0);
  }
  return ticks;
}

// Discrete GPUs give watts and degrees. APUs give milliwatts and hundredths of a degree.
void convert_units(GpuMetrics& metrics, bool is_discrete) {
  const auto scale = [&](GpuMetric metric, uint64_t factor) {
    if (metrics[metric]) *metrics[metric] *= factor;
  };
  scale(kPower, is_discrete ? 1000 : 1);
  for (const GpuMetric metric : {kEdgeTemperature, kJunctionTemperature, kMemoryTemperature})
    scale(metric, is_discrete ? 1000 : 10);
  if (metrics[kLoad] > 100U) *metrics[kLoad] /= 100;  // Some APUs give hundredths of a percent.
  if (metrics[kThrottling]) metrics[kThrottling] = *metrics[kThrottling] != 0 ? 1 : 0;
}

}  // namespace

GpuMetrics parse_gpu_metrics(Bytes table) {
  const Layout& layout = layout_of(table);
  GpuMetrics metrics;
  for (size_t i = 0; i < metrics.size(); ++i) metrics[i] = read_field(table, layout.fields[i]);
  if (metrics[kThrottleTicks]) *metrics[kThrottleTicks] += other_throttle_ticks(table, layout);
  convert_units(metrics, layout.format == kDiscreteFormat);
  // Firmware that does not measure energy or power leaves them at 0.
  for (const GpuMetric metric : {kEnergy, kPower}) {
    if (metrics[metric] == 0U) metrics[metric].reset();
  }
  return metrics;
}

bool is_apu_table(Bytes table) {
  return static_cast<uint8_t>(table[kFormatOffset]) != kDiscreteFormat;
}

}  // namespace weave::sources
