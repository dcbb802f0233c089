// What each emitter means by its kernel and agent ids. Names may come before or after their use,
// in pieces and many times, so they are resolved once the whole file has been read.
#pragma once

#include <map>
#include <optional>

#include "base/flat_map.h"
#include "timeline/events.h"

namespace weave::timeline {

struct DeviceIdentity {
  std::string identity;  // Equal for the same device in different processes.
  std::string name;
};

class Names {
 public:
  struct Kernel {
    std::string name;  // As emitted; may be mangled.
    bool cut_short;    // The full name was sent, but not recorded.
  };

  void add_chunk(Emitter emitter, uint64_t kernel_id, uint32_t offset, uint32_t total,
                 std::string_view text);
  void add_name(Emitter emitter, uint64_t kernel_id, std::string_view name) {
    add_chunk(emitter, kernel_id, 0, static_cast<uint32_t>(name.size()), name);
  }
  void add_short_name(Emitter emitter, uint64_t kernel_id, std::string_view name);
  void add_device(Emitter emitter, uint32_t agent, DeviceIdentity device);

  Kernel kernel(Emitter emitter, uint64_t kernel_id) const;
  DeviceIdentity device(Emitter emitter, uint32_t agent) const;

 private:
  struct Pieces {
    uint32_t total = 0;
    std::map<uint32_t, std::string> by_offset;
    std::string short_name;
  };

  FlatMap<bool> has_short_name_;
  std::map<std::pair<Emitter, uint64_t>, Pieces> kernels_;
  std::map<std::pair<Emitter, uint32_t>, DeviceIdentity> devices_;
};

}  // namespace weave::timeline
