// How people name counters: [SOURCE/]NAME[@DEVICE], each part a glob, or PAPI's net:::eth0:rx:byte.
#pragma once

#include <string>
#include <string_view>

namespace weave::sources {

struct CounterPattern {
  // Throws Error for a net::: name that names no counter.
  explicit CounterPattern(std::string_view text);

  bool matches_source(std::string_view pmu) const;
  bool matches_counter(std::string_view pmu, std::string_view counter) const;
  bool matches_device(std::string_view instance) const;

  std::string text;
  std::string source = "*";
  std::string name = "*";
  std::string device = "*";
};

bool matches_glob(const std::string& glob, std::string_view text);

}  // namespace weave::sources
