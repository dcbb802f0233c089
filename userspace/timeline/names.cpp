#include "timeline/names.h"

#include <fmt/core.h>

#include "uapi/weave_schema.h"

namespace weave::timeline {

void Names::add_chunk(Emitter emitter, uint64_t kernel_id, uint32_t offset, uint32_t total,
                      std::string_view text) {
  Pieces& pieces = kernels_[{emitter, kernel_id}];
  if (pieces.total != total) pieces.by_offset.clear();
  pieces.total = total;
  pieces.by_offset[offset] = text;
}

void Names::add_short_name(Emitter emitter, uint64_t kernel_id, std::string_view name) {
  if (name.empty() || std::exchange(has_short_name_[{emitter.key(), kernel_id}], true)) return;
  kernels_[{emitter, kernel_id}].short_name = name;
}

void Names::add_device(Emitter emitter, uint32_t agent, DeviceIdentity device) {
  if (!device.identity.empty()) devices_[{emitter, agent}] = std::move(device);
}

Names::Kernel Names::kernel(Emitter emitter, uint64_t kernel_id) const {
  const auto found = kernels_.find({emitter, kernel_id});
  if (found == kernels_.end()) return {fmt::format("kernel {}", kernel_id), false};
  const Pieces& pieces = found->second;

  std::string whole;
  for (const auto& [offset, text] : pieces.by_offset) {
    if (offset == whole.size()) whole += text;
  }
  if (!whole.empty() && whole.size() == pieces.total) return {whole, false};

  // A short name that leaves room for another character was not cut.
  constexpr size_t kRoom = sizeof(weave_dispatch_record::short_name) - 4;
  if (pieces.total <= pieces.short_name.size() && pieces.short_name.size() < kRoom) {
    return {pieces.short_name, false};
  }
  // The id keeps apart kernels whose names start alike.
  return {fmt::format("{}... (kernel {})", whole.empty() ? pieces.short_name : whole, kernel_id),
          true};
}

DeviceIdentity Names::device(Emitter emitter, uint32_t agent) const {
  const auto found = devices_.find({emitter, agent});
  if (found != devices_.end()) return found->second;
  return {fmt::format("{} agent {}", emitter.amd != 0 ? "amd" : "unnamed", agent),
          fmt::format("agent {}", agent)};
}

}  // namespace weave::timeline
