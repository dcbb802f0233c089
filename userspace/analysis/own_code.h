// Finds the user's own function on a stack, below all the frames of the kernel and the runtimes.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "analysis/options.h"
#include "symbols/stacks.h"

namespace weave::analysis {

// The id of the empty frame, which no stack has.
inline constexpr uint32_t kNoFrame = 0;

class OwnCode {
 public:
  OwnCode(const symbols::Stacks& stacks, const Libraries& libraries);
  ~OwnCode();

  // The id of the frame that the report's "where" column names for this stack, or kNoFrame.
  uint32_t where(symbols::StackId stack);

  // Whether the stack is inside a library through which ranks wait for each other, such as MPI.
  bool is_communication(symbols::StackId stack);

 private:
  enum class Role : uint8_t { kNotYetKnown, kOwn, kRuntime, kCommunication };

  Role role_of(uint32_t frame_id);
  Role classify(const symbols::Frame& frame) const;
  uint32_t find_own_frame(symbols::StackId stack);

  const symbols::Stacks& stacks_;
  const Libraries libraries_;
  const std::vector<std::string> runtime_globs_, communication_globs_;
  // These remember the answers so far.
  std::vector<Role> role_by_frame_;
  std::vector<uint32_t> own_frame_by_stack_;
};

}  // namespace weave::analysis
