// Call stacks, stored once each: a stack is its innermost frame and the stack of its caller.
#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

namespace weave::symbols {

using StackId = uint32_t;
inline constexpr StackId kNoStack = 0;

struct Frame {
  enum class Kind : uint8_t { kNative, kKernel, kPython, kTruncated };

  std::string function;  // Demangled; empty if unknown.
  std::string file;
  Kind kind = Kind::kNative;

  // The function without its parameters, or else the file in brackets.
  std::string label() const;
};

class Stacks {
 public:
  uint32_t frame_id(Frame frame);
  StackId push(StackId caller, uint32_t frame);

  size_t size() const { return nodes_.size(); }
  StackId caller(StackId stack) const { return nodes_[stack].caller; }
  uint32_t top_id(StackId stack) const { return nodes_[stack].frame; }
  const Frame& top(StackId stack) const { return frames_[top_id(stack)]; }
  const std::vector<Frame>& frames() const { return frames_; }

 private:
  struct Node {
    StackId caller;
    uint32_t frame;
    StackId last_child;  // Spares most look-ups.
  };

  std::vector<Frame> frames_ = {Frame()};
  std::vector<Node> nodes_ = {Node()};
  std::unordered_map<std::string, uint32_t> frame_ids_;
  std::unordered_map<uint64_t, StackId> node_ids_;
};

}  // namespace weave::symbols
