#pragma once

#include "perfdata/sample.h"
#include "symbols/machine.h"
#include "symbols/stacks.h"

namespace weave::symbols {

// Turns samples into named stacks: from the kernel's call chain, and from a copy of the user's
// stack.
class Unwinder {
 public:
  Unwinder(Machine& machine, std::string_view arch, Stacks& stacks)
      : machine_(machine), arch_(Architecture::named(arch)), stacks_(stacks) {}

  // The machine must have been advanced to the sample's time.
  StackId stack_of(const perfdata::Sample& sample, const perf_event_attr& attr, bool in_kernel);
  // Of kernel addresses, innermost first.
  StackId kernel_stack(std::span<const uint64_t> addresses);

  uint64_t unwound() const { return unwound_; }
  uint64_t truncated() const { return truncated_; }

 private:
  struct HashLocation {
    size_t operator()(const Location& at) const {
      return reinterpret_cast<uintptr_t>(at.function) * 31 + reinterpret_cast<uintptr_t>(at.file);
    }
  };

  uint32_t frame_of(const Location& location, bool in_kernel);
  void add_kernel(uint64_t address);
  void add_call_chain(const perfdata::Sample& sample, bool in_kernel);
  bool add_unwound(const perfdata::Sample& sample, const perf_event_attr& attr);
  StackId finish(StackId root);

  Machine& machine_;
  const Architecture* arch_;
  Stacks& stacks_;
  std::vector<uint32_t> frames_;  // Innermost first.
  std::unordered_map<Location, uint32_t, HashLocation> by_location_;
  std::unordered_map<uint64_t, uint32_t> by_kernel_address_;
  uint64_t unwound_ = 0, truncated_ = 0;
};

}  // namespace weave::symbols
