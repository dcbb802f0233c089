// The .cfg files of rocprofiler-systems, once named Omnitrace.
#pragma once

#include "config/settings.h"

namespace weave::config {

bool is_rocprofsys(std::string_view text);

std::vector<Assignment> parse_rocprofsys(std::string_view text, const std::string& file,
                                         Warnings& notes);

}  // namespace weave::config
