// What each emitter means by its kernel and agent ids. Names may come before or after their use,
// in chunks, and more than once, so they are resolved once the whole file has been read.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "base/flat_map.h"
#include "timeline/events.h"

namespace weave::timeline {

struct DeviceIdentity {
  std::string identity;  // It is the same in every process that uses the device.
  std::string name;
  std::optional<uint32_t> number = {};  // Its number on its machine, if the adapter knew that.
};

class Names {
 public:
  struct Kernel {
    std::string name;  // It is as the program sent it, so it may be mangled.
    bool cut_short;    // The full name was sent, but not all of it was recorded.
  };

  // Adds the part of a name that starts at `offset`. The whole name has `total` bytes.
  void add_chunk(Emitter emitter, uint64_t kernel_id, uint32_t offset, uint32_t total,
                 std::string_view text);
  void add_name(Emitter emitter, uint64_t kernel_id, std::string_view name) {
    add_chunk(emitter, kernel_id, 0, static_cast<uint32_t>(name.size()), name);
  }
  // A dispatch record carries the start of its kernel's name, in case the chunks are lost.
  bool needs_short_name(Emitter emitter, uint64_t kernel_id) {
    return !has_short_name_[{emitter.key(), kernel_id}];
  }
  void add_short_name(Emitter emitter, uint64_t kernel_id, std::string_view name);
  void add_device(Emitter emitter, uint32_t agent, DeviceIdentity device);

  // These make up a name for an id that was never defined.
  Kernel kernel(Emitter emitter, uint64_t kernel_id) const;
  DeviceIdentity device(Emitter emitter, uint32_t agent) const;

 private:
  struct NameParts {
    uint32_t total = 0;
    std::map<uint32_t, std::string> chunks;  // By their offset.
    std::string short_name;
  };

  FlatMap<bool> has_short_name_;  // It spares each dispatch a look-up in `kernels_`.
  std::map<std::pair<Emitter, uint64_t>, NameParts> kernels_;
  std::map<std::pair<Emitter, uint32_t>, DeviceIdentity> devices_;
};

}  // namespace weave::timeline
