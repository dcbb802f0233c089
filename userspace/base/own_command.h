// Our hints name commands such as "perf weave report". Those run only where perf works and finds
// us, so elsewhere the hints must name our program itself.
#pragma once

#include <string>
#include <string_view>

namespace weave {

inline constexpr std::string_view kUsualCommand = "perf weave";

// `find` returns the command that runs this program. It is called only once a hint needs it.
void set_own_command_finder(std::string (*find)());

// Returns the text with that command in place of each "perf weave" that starts a command.
std::string with_own_command(std::string_view text);

}  // namespace weave
