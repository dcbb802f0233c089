// Numbers as people like to read them.
#pragma once

#include <cstdint>
#include <string>

namespace weave::report {

std::string format_count(uint64_t count);   // "1,234,567"
std::string format_duration(uint64_t ns);   // "1.23 ms"
std::string format_quantity(double value);  // "1.235 G"
std::string format_bytes(uint64_t bytes);   // "1.235 G", or "-" for 0
// Returns a count with its noun, such as "1 step" or "3 steps".
std::string counted(uint64_t count, const std::string& noun);
// Returns how many times as large as `unit` a value is, such as "2.5" or "17".
std::string format_ratio(uint64_t value, uint64_t unit);
// Returns a quantity with its unit, such as "1.235 GB/s" or "2165 MHz".
std::string format_amount(double value, const std::string& unit);
// Returns a percentage such as "12.5%", or "-" if the whole is 0.
std::string format_share(uint64_t part, uint64_t whole);

}  // namespace weave::report
