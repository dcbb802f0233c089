// Finds the user's own function in a stack.
#pragma once

#include "base/words.h"
#include "symbols/stacks.h"

namespace weave::analysis {

// Globs on a file's name or path, beside the built-in list of runtimes.
struct Libraries {
  Words skip, keep;
};

class OwnCode {
 public:
  OwnCode(const symbols::Stacks& stacks, Libraries libraries);

  // The frame of the innermost function outside the kernel and the runtimes; 0 if there is none.
  // Python's functions come before native ones, which are then the interpreter's or an extension's.
  uint32_t where(symbols::StackId stack);

  // Whether the stack is in a library through which ranks wait for each other.
  bool is_communication(symbols::StackId stack);

 private:
  enum class Role : uint8_t { kUnseen, kOwn, kRuntime, kCommunication };
  Role role_of(uint32_t frame);
  uint32_t find(symbols::StackId stack);

  const symbols::Stacks& stacks_;
  Libraries libraries_;
  std::vector<Role> roles_;
  std::vector<uint32_t> where_;
};

}  // namespace weave::analysis
