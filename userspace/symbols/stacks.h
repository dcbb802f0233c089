// Stores each distinct call stack once. The stacks form a tree, in which a stack is its innermost
// frame and the stack of its caller.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/flat_map.h"
#include "base/interner.h"

namespace weave::symbols {

using StackId = uint32_t;
inline constexpr StackId kNoStack = 0;

// The "file" of what an imported trace names as a PyTorch operator or a built-in of Python.
inline constexpr const char* kOperatorFile = "[PyTorch]";
// The "file" of a call of libc that Nsight Systems saw a thread block in.
inline constexpr const char* kLibcCallFile = "[libc]";

struct Frame {
  enum class Kind : uint8_t { kNative, kKernel, kPython, kGarbageCollection, kTruncated };

  std::string function;  // The name is demangled. It is empty if unknown.
  std::string file;      // The binary, or the Python file.
  Kind kind = Kind::kNative;
  uint32_t line = 0;  // It is 0 if unknown.
  // Where a Python function starts. It tells apart two of the same name in one file.
  uint32_t first_line = 0;

  // Only native code outside the runtimes and frameworks has these three.
  std::string source = {};        // The file that `line` is in.
  uint64_t offset = 0;            // Where it is in the binary, if the function is unknown.
  std::string inlined_into = {};  // The label of the function whose machine code it is part of.

  bool is_entry = false;  // It is a Python function that was called from C.

  bool is_inlined() const { return !inlined_into.empty(); }
  const std::string& source_file() const { return source.empty() ? file : source; }

  // Returns the function without its parameters or, if that is unknown, the file in brackets.
  std::string label() const;
};

class Stacks {
 public:
  Stacks();
  ~Stacks();

  // Returns the frame's index in frames(), and adds it if it is new. The index is never 0.
  uint32_t frame_id(Frame frame);
  // Returns the stack in which `caller` has called `frame`, and adds it if it is new.
  StackId push(StackId caller, uint32_t frame);

  // The stack onto which the frames go if their outer ones are missing.
  StackId truncated_root();

  size_t size() const { return nodes_.size(); }
  StackId caller(StackId stack) const { return nodes_[stack].caller; }
  uint32_t top_id(StackId stack) const { return nodes_[stack].frame; }
  const Frame& top(StackId stack) const { return frames_[top_id(stack)]; }
  const std::vector<Frame>& frames() const { return frames_; }

 private:
  struct Node {
    StackId caller;
    uint32_t frame;
    // Successive stacks share most of their frames, so remembering this spares most look-ups.
    StackId last_child = kNoStack;
  };

  // Each of these two starts with an empty entry, for kNoStack.
  std::vector<Frame> frames_;
  std::vector<Node> nodes_;
  Interner frame_keys_;
  FlatMap<StackId> by_caller_and_frame_;
};

}  // namespace weave::symbols
