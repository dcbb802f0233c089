// Reads the .cfg files of AMD's rocprofiler-systems, which is also known as Omnitrace, and
// translates their settings to ours.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "config/settings.h"

namespace weave::config {

// Tells such a file from a .pbtxt file by its first line that is neither empty nor a comment.
bool is_rocprofsys(std::string_view text);

// Throws an Error that gives the line and the column. Adds a note for each setting that is ignored.
std::vector<Assignment> parse_rocprofsys(std::string_view text, const std::string& file,
                                         Warnings& notes);

}  // namespace weave::config
