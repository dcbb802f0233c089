// Prepares text for a terminal. Names come from recordings, which may hold any bytes.
#pragma once

#include <string>
#include <string_view>

#include "base/file.h"

namespace weave {

// Control characters, direction overrides and bytes that are not UTF-8 become \xNN.
std::string printable(std::string_view text);
// Only NUL and the bytes that are not UTF-8 become \xNN, so names that differ still do.
std::string to_utf8(std::string_view text);

// These three take valid UTF-8, and count one column for each character.
size_t columns(std::string_view text);
std::string_view first_columns(std::string_view text, size_t count);
// Shortens the text to `width` by cutting out its middle, since names often differ only at their
// ends.
std::string elide(std::string_view text, size_t width);

std::string hex(Bytes bytes);
// Returns that many random bytes in hex, for a name that nobody can guess.
std::string random_hex(size_t bytes);

// Prints "perf-weave: MESSAGE" on stderr.
void print_message(std::string_view message);

}  // namespace weave
