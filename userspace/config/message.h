// Fills the protobuf message, from its text format and from assignments.
#pragma once

#include <google/protobuf/descriptor.pb.h>

#include "config/settings.h"
#include "settings.pb.h"

namespace weave::config {

void parse_pbtxt(const std::string& text, const std::string& file, file::Settings& message,
                 Warnings& notes);

// The assignments to a list replace what it held.
void assign(const std::vector<Assignment>& assignments, file::Settings& message);

}  // namespace weave::config
