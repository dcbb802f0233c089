// Small text files as people save and paste them.
#pragma once

#include <string>
#include <string_view>

namespace weave {

// Also takes a pipe, as in <(ssh host cat FILE). Throws Error if it is too large to be `what`.
std::string read_saved_text(const std::string& path, std::string_view what);

// UTF-8 with \n, from UTF-16, a byte-order mark, CR or CRLF, no-break spaces and a last Ctrl-Z.
std::string to_plain_text(std::string_view text);

}  // namespace weave
