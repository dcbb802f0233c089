// Reads small text files that people have saved, mailed or pasted, perhaps on Windows.
#pragma once

#include <string>
#include <string_view>

namespace weave {

// The path may be a pipe, as in <(ssh host cat FILE). Throws Error if the text is too large.
// For that message, `what` says what the file should be, such as "a configuration".
std::string read_saved_text(const std::string& path, std::string_view what);

// Undoes what editors do to a text. UTF-16 becomes UTF-8, every kind of line end becomes \n, and
// no-break spaces become spaces. Byte order marks and Ctrl-Z are removed.
std::string to_plain_text(std::string_view text);

}  // namespace weave
