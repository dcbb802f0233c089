// A source of counters. One small file implements this for each kind of hardware.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace weave::sources {

enum class Kind { kCounter, kGauge };

// A field of config1 that picks a part of a device.
struct Term {
  std::string name;
  uint8_t shift;
  uint8_t bits;
};

struct Counter {
  uint32_t id = 0;
  std::string name;
  std::string unit;
  int8_t exponent = 0;  // A value of 1 is 10^exponent units.
  Kind kind = Kind::kCounter;
  uint8_t block = 0;  // Index into Catalogue::block_slots.
  std::string meaning;
  std::vector<uint16_t> term_max;  // The largest value of each term; missing ones are 0.
  std::vector<uint32_t> devices;   // Those that have it; empty for all.
};

struct Catalogue {
  std::string pmu;
  std::string description;  // For people: "2 simulated GPUs".
  std::string device_term;
  bool simulated = false;
  bool per_process = false;  // Devices are pids.
  bool slow = false;         // A read may take long, so it gets a thread of its own.
  // Empty where devices come and go. Such a source reads all that it finds, whatever is selected,
  // names the device in each reading, and may append counters.
  std::vector<std::string> devices;
  std::vector<Term> terms;
  std::vector<Counter> counters;
  std::vector<std::string> defaults;  // What is recorded unless counters are named; empty for all.
  uint64_t own_interval_ns = 0;  // If the device samples by itself, and a read drains its buffer.
  std::vector<uint8_t> block_slots;  // Counters of a block at once; 0 or missing is no limit.

  // Appends a counter whose id is its index.
  Counter& add(std::string name, std::string unit, std::string meaning, Kind kind = Kind::kCounter,
               int8_t exponent = 0);
  const Counter* find(uint32_t id) const;
};

// As people name a source: "net" for weave_net.
std::string_view short_name_of(std::string_view pmu);

// In lower case, with '_' for all that perf's parser would not take.
std::string pmu_safe_name(std::string_view name);
// For a counter that no table numbers. It depends on the name alone, and is never a small one.
uint32_t stable_id(std::string_view name);

struct Selection {
  uint32_t id;
  uint64_t config1;
  uint32_t device;
};

struct Reading {
  Selection of;
  uint64_t time;                   // CLOCK_BOOTTIME ns.
  std::optional<uint64_t> value;   // A running total or a level. Nothing marks a gap.
  std::string_view instance = {};  // Where devices come and go; valid until the next read.
};

// One thread at a time calls a source. Its factory throws Error, with the remedy, if it is absent.
class Source {
 public:
  virtual ~Source() = default;

  const Catalogue& catalogue() const { return catalogue_; }

  // Count just these from now on; with none, release the hardware. May throw Error.
  virtual void select(std::span<const Selection> /*selections*/) {}

  // Appends the readings taken since the last call, oldest first. May throw Error.
  virtual void read(std::vector<Reading>& readings) = 0;

  // What it has missed or cannot count, for people; empty if nothing.
  virtual std::string caveat() const { return {}; }

 protected:
  Catalogue catalogue_;
};

}  // namespace weave::sources
