// Parses a setting's value as a person writes it in a flag or a .cfg file. Each function throws an
// Error that says what was expected.
#pragma once

#include <cstdint>
#include <string_view>

namespace weave::config {

// Takes on, off, true, false and the like, in either case.
bool parse_boolean(std::string_view text);

// Takes a number with an optional unit. The end of the field's name says which units are allowed,
// and is also the unit of the result: "_s" for a time, "_hz" for a rate and "_bytes" for a size.
double parse_amount(std::string_view text, std::string_view field_name);

// Takes a pid, or the number of a CPU or a GPU.
uint32_t parse_index(std::string_view text);

}  // namespace weave::config
