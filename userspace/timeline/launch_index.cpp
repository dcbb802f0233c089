#include "timeline/launch_index.h"

#include <array>
#include <bit>

#include "base/partition_near.h"

namespace weave::timeline {
namespace {

constexpr uint64_t kIdsPerBlock = 16;

uint32_t bit_of(uint64_t correlation) { return 1U << correlation % kIdsPerBlock; }

// On x86-64, std::popcount() is a call into libgcc unless the build targets a newer CPU.
uint32_t count_ids(uint32_t ids) {
  static constexpr auto kBitsInByte = [] {
    std::array<uint8_t, 256> bits{};
    for (unsigned byte = 0; byte < bits.size(); ++byte)
      bits[byte] = static_cast<uint8_t>(std::popcount(byte));
    return bits;
  }();
  return kBitsInByte[ids & 0xff] + kBitsInByte[ids >> 8];
}

// A TaskId leaves its top bit clear, so the emitter's key fits in 32 bits.
uint32_t emitter_of(TaskId pid, StreamFamily family) {
  return static_cast<uint32_t>(Emitter{pid, family}.key());
}

bool encloses(const ThreadSlice& outer, const ThreadSlice& inner) {
  return outer.tid == inner.tid && outer.start <= inner.start && inner.end <= outer.end;
}

// Several calls can have a slice's correlation id. A runtime's call encloses the driver's under the
// same id, and then the outer one is the launch. Ids also repeat after an exec, or when a pid is
// reused. Then the launch is the last call that began before the slice, or failing that the first.
bool is_better_launch(const ThreadSlice& call, const ThreadSlice& best, const GpuSlice& slice) {
  if (encloses(call, best)) return true;
  if (encloses(best, call)) return false;
  const bool began_before = call.start <= slice.start;
  if (began_before != (best.start <= slice.start)) return began_before;
  return began_before ? call.start > best.start : call.start < best.start;
}

}  // namespace

void LaunchIndex::build(std::span<const ThreadSlice> calls) {
  if (calls.size() > UINT32_MAX) throw Error("there are over 4 billion API calls");
  for (uint32_t next = 0; next < calls.size();) {
    const ThreadSlice& first = calls[next];
    Stretch stretch = {.block = first.correlation / kIdsPerBlock,
                       .emitter = emitter_of(first.pid, first.family),
                       .first_call = next};
    const auto belongs = [&](const ThreadSlice& call) {
      const bool is_greater = bit_of(call.correlation) > stretch.ids;
      return call.correlation != 0 && call.correlation / kIdsPerBlock == stretch.block &&
             is_greater && emitter_of(call.pid, call.family) == stretch.emitter;
    };
    for (; next < calls.size() && belongs(calls[next]); ++next)
      stretch.ids |= bit_of(calls[next].correlation);
    if (stretch.ids != 0) {
      storage_.add(stretch);
    } else {
      ++next;  // This call has no id.
    }
  }
  stretches_ = storage_.sorted();
}

const ThreadSlice* LaunchIndex::find(std::span<const ThreadSlice> calls,
                                     const GpuSlice& slice) const {
  // The limit keeps a file in which all calls share one id from taking quadratic time.
  constexpr size_t kMaxStretches = 512;
  const Stretch wanted = {.block = slice.correlation / kIdsPerBlock,
                          .emitter = emitter_of(slice.pid, slice.family)};

  // The search starts where this thread's last one ended. That affects only its speed.
  thread_local size_t hint = 0;
  const size_t first =
      partition_near(stretches_, hint, [&](const Stretch& stretch) { return stretch < wanted; });
  hint = first;

  const size_t end = std::min(stretches_.size(), first + kMaxStretches);
  const uint32_t bit = bit_of(slice.correlation);
  const ThreadSlice* best = nullptr;
  for (size_t i = first; i < end && !(wanted < stretches_[i]); ++i) {
    const Stretch& stretch = stretches_[i];
    if ((stretch.ids & bit) == 0) continue;
    const ThreadSlice& call = calls[stretch.first_call + count_ids(stretch.ids & (bit - 1))];
    if (best == nullptr || is_better_launch(call, *best, slice)) best = &call;
  }
  return best;
}

}  // namespace weave::timeline
