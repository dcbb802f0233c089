// Fills the protobuf message of settings.proto, from a .pbtxt file and from assignments. It finds
// the fields by reflection, so a new field in settings.proto needs no change here.
#pragma once

#include <string>
#include <vector>

#include "base/error.h"
#include "config/settings.h"

namespace weave::config {

namespace file {
class Settings;
}

// Throws an Error that gives the line and the column. Adds a note for each field that is ignored.
void parse_pbtxt(const std::string& text, const std::string& file, file::Settings& message,
                 Warnings& notes);

// The first assignment to a list replaces what the list held, and later ones append to it. Throws
// an Error that names the assignment's origin.
void assign(const std::vector<Assignment>& assignments, file::Settings& message);

}  // namespace weave::config
