// Numbers as people like to read them.
#pragma once

#include <cstdint>
#include <string>

namespace weave::report {

std::string format_count(uint64_t count);   // "1,234,567"
std::string format_duration(uint64_t ns);   // "1.23 ms"
std::string format_quantity(double value);  // "1.235 G"
// Returns a quantity with its unit, such as "1.235 GB/s" or "2165 MHz".
std::string format_amount(double value, const std::string& unit);
// Returns a percentage such as "12.5%", or "-" if the whole is 0.
std::string format_share(uint64_t part, uint64_t whole);

}  // namespace weave::report
