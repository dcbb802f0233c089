#include "import/workers.h"

#include <utility>

namespace weave::importers {

Workers::Verdict Workers::identify(const std::string& file, const Origin& origin,
                                   const Contents& contents, size_t next_input,
                                   Warnings& warnings) {
  const uint64_t first = contents.first_start + origin.wall_offset.value_or(0);
  const uint64_t last = contents.last_start + origin.wall_offset.value_or(0);
  const bool has_pid = !contents.pids.empty() && *contents.pids.begin() != 0;
  if (has_pid) {
    const auto [entry, is_new] = known_.try_emplace(
        {origin.host, origin.rank, *contents.pids.begin()}, Known{file, next_input, {}});
    Known& known = entry->second;
    const auto after = known.windows.upper_bound(last);
    const auto before = after == known.windows.begin() ? known.windows.end() : std::prev(after);
    const bool overlaps = before != known.windows.end() && before->second >= first;
    if (!overlaps) known.windows[first] = last;
    if (!is_new && !overlaps) return {false, known.first_file, {.continues = known.input}};
    // Without a rank, it may be the process of another container.
    if (overlaps && origin.rank && before->first == first && before->second == last) {
      warnings.push_back(fmt::format("{} repeats {}, and was left out", file, known.first_file));
      return {true, known.first_file};
    }
  }

  if (origin.rank) {
    const auto [earlier, is_new] = file_of_rank_.try_emplace(*origin.rank, file);
    if (!is_new && !std::exchange(has_warned_of_ranks_, true)) {
      warnings.push_back(
          fmt::format("{} and {} both say that they are rank {}. Are they of one job?",
                      earlier->second, file, *origin.rank));
    }
  }
  bool has_own_ids = false;
  for (const uint32_t pid : contents.pids)
    has_own_ids = !pids_.emplace(origin.host, pid).second || has_own_ids;
  return {false, file, {.has_own_ids = has_own_ids}};
}

}  // namespace weave::importers
