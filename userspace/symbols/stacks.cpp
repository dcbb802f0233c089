#include "symbols/stacks.h"

#include "symbols/demangle.h"

namespace weave::symbols {

std::string Frame::label() const {
  if (!function.empty()) return kind == Kind::kNative ? plain_name(function) : function;
  return file.starts_with('[') ? file : "[" + file.substr(file.rfind('/') + 1) + "]";
}

uint32_t Stacks::frame_id(Frame frame) {
  const auto [entry, is_new] = frame_ids_.try_emplace(
      frame.function + '\0' + frame.file + static_cast<char>(frame.kind), frames_.size());
  if (is_new) frames_.push_back(std::move(frame));
  return entry->second;
}

StackId Stacks::push(StackId caller, uint32_t frame) {
  if (const StackId last = nodes_[caller].last_child;
      last != kNoStack && nodes_[last].frame == frame)
    return last;
  const auto [entry, is_new] = node_ids_.try_emplace(uint64_t{caller} << 32 | frame, nodes_.size());
  if (is_new) nodes_.push_back({caller, frame, kNoStack});
  return nodes_[caller].last_child = entry->second;
}

}  // namespace weave::symbols
