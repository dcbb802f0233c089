// Finds the user's own frame on a stack, among all those of the kernel, the runtimes and the
// frameworks.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "analysis/options.h"
#include "analysis/place.h"
#include "symbols/stacks.h"

namespace weave::analysis {

// The id of the empty frame, which no stack has.
inline constexpr uint32_t kNoFrame = 0;

class OwnCode {
 public:
  OwnCode(const symbols::Stacks& stacks, const Libraries& libraries);
  OwnCode(const OwnCode& other);
  ~OwnCode();

  // The id of the frame that the report's "where" column names for this stack, or kNoFrame. If the
  // user has none on it, this is the innermost of a framework or of Python's standard library.
  uint32_t where(symbols::StackId stack) { return choice_for(stack).frame; }
  bool has_own_frame(symbols::StackId stack) { return choice_for(stack).is_own; }

  Place place_of(symbols::StackId stack);

  // What that frame had called, if it is one of Python. The result is empty if it was not in a
  // call.
  std::string callee(symbols::StackId stack);

  // Whether the stack is inside a library through which ranks wait for each other, such as MPI.
  bool is_communication(symbols::StackId stack) { return communication_call(stack) != kNoFrame; }
  // The id of the outermost frame in such a library, or kNoFrame.
  uint32_t communication_call(symbols::StackId stack);

 private:
  enum class Role : uint8_t { kNotYetKnown, kOwn, kRuntime, kFramework, kCommunication };

  struct Choice {
    bool is_made = false;
    bool is_own = false;
    uint32_t frame = kNoFrame;
  };

  Role role_of(uint32_t frame_id);
  Role classify(const symbols::Frame& frame) const;
  uint32_t find_importer(symbols::StackId stack);
  Choice choose(symbols::StackId stack);
  const Choice& choice_for(symbols::StackId stack) {
    Choice& choice = choice_by_stack_[stack];
    if (!choice.is_made) choice = choose(stack);
    return choice;
  }

  const symbols::Stacks& stacks_;
  const Libraries libraries_;
  // These remember the answers so far.
  std::vector<Role> role_by_frame_;
  std::vector<Choice> choice_by_stack_;
};

}  // namespace weave::analysis
