#include "timeline/names.h"

#include <fmt/core.h>

#include <utility>

#include "uapi/weave_schema.h"

namespace weave::timeline {

void Names::add_chunk(Emitter emitter, uint64_t kernel_id, uint32_t offset, uint32_t total,
                      std::string_view text) {
  NameParts& parts = kernels_[{emitter, kernel_id}];
  // Another length means that the id has been reused for another name.
  if (parts.total != total) parts.chunks.clear();
  parts.total = total;
  parts.chunks[offset] = text;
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
  const NameParts& parts = found->second;

  // This stops growing at the first chunk that is missing.
  std::string joined;
  for (const auto& [offset, text] : parts.chunks) {
    if (offset == joined.size()) joined += text;
  }
  if (!joined.empty() && joined.size() == parts.total) return {joined, false};

  // A short name was not cut if it leaves room for one more character, of up to four bytes.
  constexpr size_t kSurelyWhole = sizeof(weave_dispatch_record::short_name) - 4;
  if (parts.total <= parts.short_name.size() && parts.short_name.size() < kSurelyWhole) {
    return {parts.short_name, false};
  }
  // The id keeps apart kernels whose names start alike.
  return {fmt::format("{}... (kernel {})", joined.empty() ? parts.short_name : joined, kernel_id),
          true};
}

DeviceIdentity Names::device(Emitter emitter, uint32_t agent) const {
  const auto found = devices_.find({emitter, agent});
  if (found != devices_.end()) return found->second;
  return {
      fmt::format("{} agent {}", emitter.family == StreamFamily::kAmd ? "amd" : "unnamed", agent),
      fmt::format("agent {}", agent)};
}

}  // namespace weave::timeline
