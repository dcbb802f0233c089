// A source of counters. One small file implements this for each kind of hardware.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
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
  uint8_t block = 0;               // Index into Catalogue::block_slots.
  std::vector<uint16_t> term_max;  // The largest value of each term; missing ones are 0.
};

struct Catalogue {
  std::string pmu;
  std::string description;  // For people: "2 simulated GPUs".
  std::string device_term;
  bool simulated = false;
  std::vector<std::string> devices;
  std::vector<Term> terms;
  std::vector<Counter> counters;
  std::vector<uint8_t> block_slots;  // Counters of a block at once; 0 or missing is no limit.
};

struct Selection {
  uint32_t id;
  uint64_t config1;
  uint16_t device;
};

struct Reading {
  Selection of;
  uint64_t time;                  // CLOCK_BOOTTIME ns.
  std::optional<uint64_t> value;  // A running total or a level. Nothing marks a gap.
};

// Each source is called from one thread, so a slow one delays no other.
class Source {
 public:
  virtual ~Source() = default;

  virtual const Catalogue& catalogue() const = 0;
  virtual std::chrono::nanoseconds interval() const = 0;

  // Count just these from now on; with none, release the hardware. May throw Error.
  virtual void select(std::span<const Selection> selections) = 0;

  // Appends the readings taken since the last call, oldest first. May throw Error.
  virtual void read(std::vector<Reading>& readings) = 0;
};

}  // namespace weave::sources
