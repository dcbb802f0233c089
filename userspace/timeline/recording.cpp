#include "timeline/recording.h"

namespace weave::timeline {

Recording::Recording() = default;
Recording::Recording(const Recording& other) = default;
Recording::Recording(Recording&& other) noexcept = default;
Recording::~Recording() = default;

uint32_t Recording::tid_of(uint32_t kernel_tid) const {
  const auto found = tid_by_kernel_tid.find(kernel_tid);
  return found != tid_by_kernel_tid.end() ? found->second : kernel_tid;
}

void Recording::lose(std::string_view stream, std::string_view cause, uint64_t count) {
  if (count == 0) return;
  const auto [entry, is_new] =
      loss_index_.try_emplace({std::string(stream), std::string(cause)}, losses.size());
  if (is_new) losses.push_back({std::string(stream), std::string(cause), 0});
  losses[entry->second].count += count;
}

}  // namespace weave::timeline
