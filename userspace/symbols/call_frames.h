// Steps from a frame to its caller's, on a copy of the stack. It goes by a binary's DWARF call
// frame information (CFI), or by frame pointers where there is none.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/elf_file.h"
#include "base/file.h"

struct Dwarf_CFI_s;

namespace weave::symbols {

// We track the registers whose DWARF numbers are below this.
inline constexpr uint8_t kMaxRegisters = 32;

// DWARF and perf number the registers differently. perf's numbers are bits of sample_regs_user.
struct Architecture {
  // Takes a name as uname gives it. Returns null for an architecture that we cannot unwind.
  static const Architecture* named(std::string_view arch);

  // These three are DWARF numbers.
  uint8_t sp;
  uint8_t fp;
  uint8_t return_address;

  uint8_t perf_ip;
  std::span<const uint8_t> perf_bit;  // The index is the DWARF number.
  uint64_t address_mask;              // It removes Arm's pointer authentication code.
};

// The registers of the frame that unwinding has reached, and the sample's copy of the stack.
struct UnwindState {
  // `values` are the registers in perf's sample, one for each bit of `mask`.
  UnwindState(const Architecture& architecture, uint64_t mask, Bytes values, Bytes stack_copy);

  // Returns the word at this address of the stack, or nothing if that is outside the copy.
  std::optional<uint64_t> read(uint64_t address) const;
  // These return false where the copy of the stack ends.
  bool step_by_frame_pointer();
  bool step_over_python_trampoline();

  const Architecture& arch;
  std::array<uint64_t, kMaxRegisters> registers{};
  uint64_t ip = 0;
  uint64_t stack_start = 0;  // This is the address that the copy's first byte had.
  Bytes stack;
};

// How to find the caller's registers from one address in a function. libdw takes microseconds to
// work that out, so we keep it in this form, which takes nanoseconds to apply.
struct FrameRule {
  enum class Kind : uint8_t {
    kNone,  // The binary has no rule here that we can use.
    kPlain,
    kSignal,     // The caller was interrupted by a signal, and did not make a call.
    kOutermost,  // This is the thread's first function, which has no caller.
  };

  // Stands in for a register's number to mean the canonical frame address (CFA), which is the value
  // that the stack pointer had just before the call.
  static constexpr uint8_t kCfa = 0xff;

  // Means target = base + offset, or if it loads, target = the word at that address.
  struct Assignment {
    uint8_t target;
    uint8_t base;
    bool loads;
    int32_t offset = 0;
  };

  // Moves `state` to the caller's frame. Returns false if it cannot.
  bool step(UnwindState& state) const;

  Kind kind = Kind::kNone;
  Assignment cfa{};
  std::vector<Assignment> saved;
};

// One binary's rules, each worked out when it is first needed.
class CallFrames {
 public:
  // Until this is called, every rule is of Kind::kNone.
  void load(ElfFile binary) { binary_ = std::move(binary); }
  const std::optional<ElfFile>& binary() const { return binary_; }

  // Takes an address as the ELF file has it, and not as a process has mapped it.
  const FrameRule& rule_at(uint64_t elf_address, const Architecture& arch);
  bool was_asked_for_rules() const { return !rules_.empty(); }

 private:
  struct EndCfi {
    void operator()(Dwarf_CFI_s* cfi) const;
  };

  std::optional<ElfFile> binary_;
  std::unique_ptr<Dwarf_CFI_s, EndCfi> cfi_;
  std::unordered_map<uint64_t, FrameRule> rules_;
};

}  // namespace weave::symbols
