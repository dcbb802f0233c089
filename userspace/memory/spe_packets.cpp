#include "memory/spe_packets.h"

#include <cstring>

#include "perfdata/cursor.h"

namespace weave::memory {
namespace {

// The headers of the packets that we use. The low bits of most say which address, counter or kind
// of operation the packet is about.
enum Header : uint8_t {
  kPadding = 0x00,
  kEnd = 0x01,
  kLoadOrStore = 0x49,
  kKernelContext = 0x64,
  kHypervisorContext = 0x65,  // A kernel that can run guests writes the tid here.
  kTimestamp = 0x71,
  kTotalLatency = 0x98,
  kInstructionAddress = 0xb0,
  kPhysicalAddress = 0xb3,
};

// A byte from 0x20 to 0x23 comes before a header, and gives two more bits of its index.
constexpr uint8_t kExtension = 0x20, kExtensionIndexBits = 0x03;
constexpr uint8_t kFirstWithPayload = 0x40;

// The top byte of an address's payload holds flags.
constexpr uint64_t kAddressBits = (uint64_t{1} << 56) - 1;
constexpr unsigned kExceptionLevelShift = 61;

// Bits 4 and 5 of a header give the payload's size, so a packet that we do not know can be skipped.
uint64_t take_payload(uint8_t header, perfdata::Cursor& in) {
  const Bytes bytes = in.take(size_t{1} << (header >> 4 & 3));
  uint64_t payload = 0;
  if (!bytes.empty()) memcpy(&payload, bytes.data(), bytes.size());
  return payload;
}

struct Operation {
  SpeAccess access;
  bool is_access = false;
  bool is_malformed = false;
};

void add_packet(uint8_t header, uint64_t payload, Operation& operation) {
  SpeAccess& access = operation.access;
  switch (header) {
    case kLoadOrStore:
      operation.is_access = true;
      access.is_store = (payload & 1) != 0;
      return;
    case kInstructionAddress:
      access.in_kernel = (payload >> kExceptionLevelShift & 3) != 0;
      access.ip = access.in_kernel ? payload | ~kAddressBits : payload & kAddressBits;
      return;
    case kPhysicalAddress:
      access.physical_address = payload & kAddressBits;
      return;
    case kTotalLatency:
      access.latency = payload;
      return;
    case kKernelContext:
    case kHypervisorContext:
      access.tid = static_cast<uint32_t>(payload);
      return;
    case kTimestamp:
      access.ticks = payload;
      return;
    default:
      return;
  }
}

// Reads up to the end of the operation, or of the trace.
Operation take_operation(perfdata::Cursor& in) {
  Operation operation;
  while (true) {
    auto header = in.read<uint8_t>();
    uint8_t high_index = 0;
    if ((header & ~kExtensionIndexBits) == kExtension) {
      high_index = header & kExtensionIndexBits;
      header = in.read<uint8_t>();
    }
    if (header >= kFirstWithPayload) {
      const uint64_t payload = take_payload(header, in);
      if (high_index == 0) add_packet(header, payload, operation);
    }
    if (!in.ok() || (header > kEnd && header < kFirstWithPayload)) operation.is_malformed = true;
    if (!in.ok() || header == kEnd || header == kTimestamp) return operation;
  }
}

}  // namespace

uint64_t decode_spe(Bytes trace, const std::function<void(const SpeAccess&)>& visit) {
  uint64_t malformed = 0;
  for (perfdata::Cursor in(trace); !in.rest().empty();) {
    if (in.rest().front() == std::byte{kPadding}) {
      in.take(1);
      continue;
    }
    const Operation operation = take_operation(in);
    if (operation.is_malformed) {
      ++malformed;
    } else if (operation.is_access) {
      visit(operation.access);
    }
  }
  return malformed;
}

}  // namespace weave::memory
