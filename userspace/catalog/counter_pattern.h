// How users name counters: as [SOURCE/]NAME[@DEVICE], where each part is a glob, or by one of
// PAPI's names for a network counter, such as net:::eth0:rx:byte.
#pragma once

#include <string>
#include <string_view>

namespace weave::catalog {

struct CounterPattern {
  // Throws Error for a PAPI name that names no counter.
  explicit CounterPattern(std::string_view pattern);

  bool matches_source(std::string_view pmu) const;
  // A pattern with no SOURCE/ may also be the name of a source, and then matches all its counters.
  bool matches_counter(std::string_view pmu, std::string_view counter) const;
  bool matches_device(std::string_view instance) const;

  std::string text;  // The pattern as the user wrote it.
  std::string source = "*";
  std::string name = "*";
  std::string device = "*";
};

}  // namespace weave::catalog
