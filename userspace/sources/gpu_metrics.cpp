#include "sources/gpu_metrics.h"

#include <algorithm>

#include "base/error.h"

namespace weave::sources {
namespace {

struct Place {
  uint16_t offset = 0;  // 0 if there is none.
  uint8_t size = 2;
};

struct Layout {
  uint8_t format, first, last;
  uint16_t size;  // Enough for the places below.
  std::array<Place, kGpuMetrics> places;
};

// clang-format off
constexpr Layout kLayouts[] = {
    //             load  memory power     gfx      energy   clock  memory  edge junction memory throttling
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

std::optional<uint64_t> field_at(Bytes table, Place place) {
  uint64_t value = 0;
  if (place.offset == 0) return std::nullopt;
  memcpy(&value, &table[place.offset], place.size);
  return value == UINT64_MAX >> (64 - 8 * place.size) ? std::nullopt : std::optional(value);
}

}  // namespace

GpuMetrics parse_gpu_metrics(Bytes table) {
  if (table.size() < 4) throw Error("gpu_metrics is too short for its header");
  const size_t size = static_cast<size_t>(table[0]) | static_cast<size_t>(table[1]) << 8;
  const auto format = static_cast<uint8_t>(table[2]), content = static_cast<uint8_t>(table[3]);
  const auto* layout = std::ranges::find_if(kLayouts, [&](const Layout& known) {
    return known.format == format && known.first <= content && content <= known.last;
  });
  if (layout == std::end(kLayouts))
    throw Error("gpu_metrics has the unknown version {}.{}", format, content);
  if (size < layout->size || size > table.size())
    throw Error("gpu_metrics {}.{} has the wrong size, {}", format, content, size);

  GpuMetrics metrics;
  for (size_t i = 0; i < metrics.size(); ++i) metrics[i] = field_at(table, layout->places[i]);
  // A count for each reason follows the first: PROCHOT, power limits and temperatures.
  const Place first = layout->places[kThrottleTicks];
  for (int reason = 1; metrics[kThrottleTicks] && reason < (format == 1 ? 5 : 7); ++reason)
    *metrics[kThrottleTicks] +=
        field_at(table, {static_cast<uint16_t>(first.offset + 4 * reason), 4}).value_or(0);

  const auto scale = [&](GpuMetric metric, uint64_t factor) {
    if (metrics[metric]) *metrics[metric] *= factor;
  };
  const bool discrete = format == 1;
  scale(kPower, discrete ? 1000 : 1);
  for (const GpuMetric metric : {kEdgeTemperature, kJunctionTemperature, kMemoryTemperature})
    scale(metric, discrete ? 1000 : 10);
  if (metrics[kLoad] > 100U) *metrics[kLoad] /= 100;  // Some APUs give hundredths.
  if (metrics[kThrottling]) metrics[kThrottling] = *metrics[kThrottling] != 0 ? 1 : 0;
  // Firmware that measures neither leaves them at 0.
  for (const GpuMetric metric : {kEnergy, kPower}) {
    if (metrics[metric] == 0U) metrics[metric].reset();
  }
  return metrics;
}

}  // namespace weave::sources
