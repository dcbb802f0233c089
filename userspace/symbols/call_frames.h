// Steps from a frame to its caller's, on a copy of the stack, by a binary's call frame information.
#pragma once

#include <array>
#include <unordered_map>

#include "base/elf_file.h"

struct Dwarf_CFI_s;

namespace weave::symbols {

// DWARF's register numbers, and where perf keeps each.
struct Architecture {
  // Null for one that we cannot unwind.
  static const Architecture* named(std::string_view arch);

  uint8_t sp, fp, return_address;
  uint8_t perf_ip;
  std::span<const uint8_t> perf_bit;  // By DWARF number.
  uint64_t address_mask;              // Takes off a pointer's signature.
};

struct Unwinding {
  // `values` are those of perf's sample, one for each bit of `mask`.
  Unwinding(const Architecture& architecture, uint64_t mask, Bytes values, Bytes copy);

  std::optional<uint64_t> read(uint64_t address) const;
  // These return false where the copy of the stack ends.
  bool step_by_frame_pointer();
  bool step_over_python_trampoline();

  const Architecture& arch;
  std::array<uint64_t, 32> registers{};
  uint64_t ip = 0;
  uint64_t stack_start = 0;
  Bytes stack;
};

// What holds at one address. libdw takes microseconds to find that, and applying it takes ns.
struct FrameRule {
  enum class Kind : uint8_t { kNone, kPlain, kSignal, kOutermost };
  static constexpr uint8_t kCfa = 0xff;

  struct Place {
    uint8_t target;
    uint8_t base;  // A register, or kCfa.
    bool loads;
    int32_t offset;
  };

  bool step(Unwinding& state) const;

  Kind kind = Kind::kNone;
  Place cfa{};
  std::vector<Place> saved;
};

class CallFrames {
 public:
  CallFrames() = default;
  explicit CallFrames(ElfFile binary);

  // By the address that the binary itself gives its code.
  const FrameRule& rule_at(uint64_t address, const Architecture& arch);

 private:
  std::optional<ElfFile> binary_;
  std::shared_ptr<Dwarf_CFI_s> cfi_;
  std::unordered_map<uint64_t, FrameRule> rules_;
};

}  // namespace weave::symbols
