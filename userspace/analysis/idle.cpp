#include "analysis/idle.h"

#include "base/progress.h"

namespace weave::analysis {
namespace {

using timeline::kNoStack;

// How far beyond their expected share a few samples may be stretched.
constexpr uint64_t kMostStretch = 3;

template <class Item, class Matches>
Item& find_or_add(std::vector<Item>& items, Item fresh, Matches matches) {
  const auto found = std::ranges::find_if(items, matches);
  return found != items.end() ? *found : items.emplace_back(std::move(fresh));
}

void add_named(std::vector<NamedTime>& items, const std::string& name, uint64_t ns) {
  find_or_add(items, {name, 0}, [&](const NamedTime& item) { return item.name == name; }).ns += ns;
}

void largest_first(auto& items) {
  std::ranges::stable_sort(items, [](const auto& a, const auto& b) { return a.ns > b.ns; });
}

}  // namespace

IdleTotals::IdleTotals(Gaps& gaps) {
  Progress::begin("finding idle causes");
  FlatMap<Pool> pools;
  gaps.for_each([&](const IdleGap& gap) {
    for (const Piece& piece : gap.pieces) {
      const uint64_t ns = piece.end - piece.start;
      if (piece.stands_for != 0)
        pools[{gap.device, gap.launch_stack}].weights[piece.stack] += piece.stands_for;
      if (piece.cause == Cause::kHostCompute && piece.stack == kNoStack) {
        pools[{gap.device, gap.launch_stack}].unsampled += ns;
        continue;
      }
      const bool was_preempted = piece.cause == Cause::kCpuStarved && piece.stack == kNoStack;
      const uint32_t entry = add({gap.device, piece.cause, piece.lack,
                                  was_preempted ? gap.launch_stack : piece.stack, piece.call, ns});
      if (piece.waker_tid != 0) add_waker(entry, piece, gaps.threads());
    }
  });
  for (const auto& [key, pool] : pools.entries())
    share_out(static_cast<uint32_t>(key.first), static_cast<StackId>(key.second), pool);
}

uint32_t IdleTotals::add(const Entry& entry) {
  uint32_t& index = index_[{uint64_t{entry.device} << 16 | static_cast<uint64_t>(entry.cause) << 8 |
                                static_cast<uint64_t>(entry.lack),
                            uint64_t{entry.stack} << 32 | entry.call}];
  if (index == 0) {
    entries_.push_back(entry);
    index = static_cast<uint32_t>(entries_.size());
  } else {
    entries_[index - 1].ns += entry.ns;
  }
  return index - 1;
}

void IdleTotals::add_waker(uint32_t entry, const Piece& wait, Threads& threads) {
  waker_pieces_.clear();
  threads.split(wait.waker_tid, {wait.start, wait.end}, waker_pieces_);
  for (const Piece& piece : waker_pieces_) {
    const bool ran = piece.cause == Cause::kHostCompute || piece.cause == Cause::kCpuStarved;
    const StackId stack = piece.stack == kNoStack && ran
                              ? threads.stack_near(wait.waker_tid, piece.start)
                              : piece.stack;
    wakers_[{entry, wait.waker_pid, wait.waker_tid, piece.cause, stack}] += piece.end - piece.start;
  }
}

// What the samples cannot account for stays with the function that launched next.
void IdleTotals::share_out(uint32_t device, StackId launch, const Pool& pool) {
  uint64_t weights = 0;
  for (const auto& [stack, weight] : pool.weights) weights += weight;
  const long double shared = std::min(pool.unsampled, kMostStretch * weights);
  uint64_t left = pool.unsampled;
  for (const auto& [stack, weight] : pool.weights) {
    const uint64_t ns = std::min(left, static_cast<uint64_t>(shared * weight / weights + 1));
    left -= ns;
    add({device, Cause::kHostCompute, Lack::kNothing, stack, kNoCall, ns});
  }
  if (left > 0) add({device, Cause::kHostCompute, Lack::kNothing, launch, kNoCall, left});
}

std::vector<IdleCause> IdleTotals::causes_of(uint32_t device, const timeline::Trace& trace,
                                             OwnCode& code) const {
  const auto frame_of = [&](StackId stack) -> const symbols::Frame* {
    const uint32_t frame = code.where(stack);
    return frame == 0 ? nullptr : &trace.stacks.frames()[frame];
  };
  std::map<Cause, IdleCause> causes;
  std::map<Cause, std::map<std::string, Where>> places;
  for (uint32_t i = 0; i < entries_.size(); ++i) {
    const Entry& entry = entries_[i];
    if (entry.device != device) continue;
    IdleCause& cause = causes[entry.cause];
    cause.cause = entry.cause;
    cause.ns += entry.ns;
    if (entry.lack != Lack::kNothing) add_named(cause.remedies, remedy_for(entry.lack), entry.ns);
    const symbols::Frame* frame = frame_of(entry.stack);
    const std::string call = entry.call != kNoCall ? trace.names.text(entry.call) : "";
    const std::string function = frame != nullptr ? frame->label()
                                 : call.empty()   ? kUnknownFunction
                                                  : call;
    Where& where = places[entry.cause][function];
    where.function = function;
    if (frame != nullptr) where.file = frame->file;
    where.ns += entry.ns;
    if (!call.empty()) {
      add_named(cause.calls, call, entry.ns);
      add_named(where.calls, call, entry.ns);
    }
    for (auto at = wakers_.lower_bound({i, 0, 0, {}, 0});
         at != wakers_.end() && at->first.entry == i; ++at) {
      const WakerKey& key = at->first;
      const symbols::Frame* own = frame_of(key.stack);
      const auto name = trace.thread_names.find(key.tid);
      const BlockedOn fresh = {timeline::shown_id(key.pid),
                               timeline::shown_id(key.tid),
                               name != trace.thread_names.end() ? name->second : "",
                               key.cause,
                               own != nullptr ? own->label() : kUnknownFunction,
                               0};
      find_or_add(where.blocked_on, fresh, [&](const BlockedOn& known) {
        return known.tid == fresh.tid && known.cause == fresh.cause &&
               known.function == fresh.function;
      }).ns += at->second;
    }
  }

  std::vector<IdleCause> all;
  for (auto& [key, cause] : causes) {
    for (auto& [function, where] : places[key]) {
      largest_first(where.calls);
      largest_first(where.blocked_on);
      cause.where.push_back(std::move(where));
    }
    largest_first(cause.where);
    largest_first(cause.calls);
    largest_first(cause.remedies);
    all.push_back(std::move(cause));
  }
  largest_first(all);
  return all;
}

}  // namespace weave::analysis
