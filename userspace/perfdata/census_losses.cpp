// Turns a finished census into rows and warnings for the user.
#include <fmt/core.h>

#include <algorithm>

#include "base/strings.h"
#include "perfdata/census.h"
#include "perfdata/reader.h"

namespace weave::perfdata {
namespace {

constexpr const char* kRingFull = "perf's ring buffer was full";

// Returns the size of each ring, by the last -m of perf's command line. Its value is a number of
// pages, or of bytes if it has a unit.
uint64_t ring_bytes_of(const std::vector<std::string>& command_line) {
  constexpr uint64_t kPerfDefault = 512 << 10, kPage = 4096;
  std::string_view size;
  for (size_t i = 0; i < command_line.size() && command_line[i] != "--"; ++i) {
    for (const std::string_view option : {"-m", "--mmap-pages=", "--mmap-pages"}) {
      if (!command_line[i].starts_with(option)) continue;
      size = std::string_view(command_line[i]).substr(option.size());
      if (size.empty() && i + 1 < command_line.size()) size = command_line[++i];
      break;
    }
  }
  size = take_until(size, ',');
  if (const auto pages = to_number<uint32_t>(size)) return *pages * kPage;
  const size_t unit =
      size.empty() ? std::string_view::npos : std::string_view("BKMG").find(size.back());
  const auto count = to_number<uint32_t>(size.substr(0, size.size() - 1));
  return count && unit != std::string_view::npos ? uint64_t{*count} << 10 * unit : kPerfDefault;
}

}  // namespace

std::vector<EventCount> Census::events(const Metadata& meta) const {
  std::vector<EventCount> counts;
  for (const Event& event : meta.events()) {
    const Tally tally = tally_at(event.index);
    counts.push_back(
        {.name = meta.name_of(event), .samples = tally.samples, .period = tally.period});
  }
  return counts;
}

// A tracepoint that is sampled at a frequency or with a period keeps only some of its events. Each
// sample's period says how many events it stands for, so the rest can be estimated.
void Census::explain_thinning(const Metadata& meta, std::vector<Loss>& losses,
                              Warnings& warnings) const {
  uint64_t frequency = 0;
  uint64_t period = 0;
  for (const Event& event : meta.events()) {
    const perf_event_attr& attr = event.attr;
    if (attr.type != PERF_TYPE_TRACEPOINT) continue;
    // With PERIOD in its samples, a tracepoint ignores a fixed period.
    const bool by_period = attr.sample_period > 1 && (attr.sample_type & PERF_SAMPLE_PERIOD) == 0;
    if (!attr.freq && !by_period) continue;
    (attr.freq ? frequency : period) = attr.sample_period;

    const Tally tally = tally_at(event.index);
    if (tally.period > tally.samples) {
      losses.push_back({.stream = meta.name_of(event),
                        .cause = attr.freq ? "thinned by -F (count estimated)"
                                           : "thinned by a period (count estimated)",
                        .count = tally.period - tally.samples});
    }
  }
  if (frequency != 0) {
    warnings.push_back(fmt::format(
        "tracepoints were recorded in frequency mode, which a global -F {0} causes. The kernel "
        "then keeps only some of them, so their counts and totals are too low. Leave out -F, and "
        "give "
        "the rate to the one event that needs it: -e cpu-clock/freq={0}/",
        frequency));
  }
  if (period != 0) {
    warnings.push_back(fmt::format(
        "only one in {} tracepoint events was recorded, so their counts and totals are too low. "
        "Leave out --no-period and any period= on tracepoints.",
        period));
  }
}

void Census::explain(const Reader& reader, std::vector<Loss>& losses, Warnings& warnings) const {
  const Metadata& meta = reader.meta();
  const auto add = [&](std::string stream, const char* cause, uint64_t count) {
    if (count > 0) losses.push_back({.stream = std::move(stream), .cause = cause, .count = count});
  };
  uint64_t ring_full = unattributed();
  uint64_t throttled = 0;
  for (const Event& event : meta.events()) {
    const Tally tally = tally_at(event.index);
    add(meta.name_of(event), kRingFull, tally.ring_full);
    add(meta.name_of(event), "dropped by the hardware", tally.dropped);
    add(meta.name_of(event), "throttled (count of pauses)", tally.throttled);
    ring_full += tally.ring_full;
    throttled += tally.throttled;
  }
  add("any event", kRingFull, unattributed());
  add("any event", "malformed samples", reader.malformed_samples());
  add("the file", "cut off or damaged; the rest is unknown", reader.cut_off() ? 1 : 0);

  for (std::string& warning : reader.warnings()) warnings.push_back(std::move(warning));
  if (ring_full > 0) {
    const uint64_t used = ring_bytes_of(meta.command_line);
    warnings.push_back(fmt::format(
        "{} records were lost because {}. It had {} KiB; record with a larger one, such as -m {}M.",
        ring_full, kRingFull, used >> 10, std::max<uint64_t>(4 * used >> 20, 16)));
  }
  if (throttled > 0) {
    warnings.push_back(fmt::format(
        "the kernel throttled sampling {} times, so summed periods are too low. Use a larger "
        "period or a lower frequency.",
        throttled));
  }
  explain_thinning(meta, losses, warnings);
}

}  // namespace weave::perfdata
