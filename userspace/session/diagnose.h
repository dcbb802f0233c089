#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace weave::session {

// What the adapters in a command's processes reported.
struct CheckIns {
  unsigned count = 0;
  int transport_error = 0;
  uint32_t listening = 0;
  bool listener_came_later = false;
};

// The name as it is, if it is not found.
std::string find_on_path(const std::string& program);

// A clause that follows "Most likely".
std::string why_no_adapter(const std::string& program);

// Whether a running process has libweave, which each adapter brings.
bool has_libweave(uint32_t pid);

// Why the run of `program` cannot have been recorded, with the remedy; nothing if it can.
std::optional<std::string> diagnose(const CheckIns& check_ins, const std::string& program);

}  // namespace weave::session
