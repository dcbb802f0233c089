// The sections of the text report on ranks and their collectives.
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "analysis/sort_rows.h"
#include "report/numbers.h"
#include "report/text_page.h"

namespace weave::report {
namespace {

using analysis::CollectiveRow;
using analysis::Rank;

Row rank_row(const Rank& rank) {
  return {std::to_string(rank.rank),
          rank.has_thread_states ? format_duration(rank.host_wait) : "-",
          format_duration(rank.collective),
          rank.is_straggler ? "waited for" : "",
          rank.host,
          rank.file};
}

// Of many ranks, those that waited least are the ones to look at.
void add_waits(TextPage& page, std::vector<Rank> ranks) {
  const bool shows_some = page.shown_of(ranks.size()) < ranks.size();
  if (shows_some)
    analysis::sort_rows(ranks, [](const Rank& a, const Rank& b) { return a.waited < b.waited; });
  page.ranking("Ranks (time spent waiting for the others)",
               {{"rank"},
                {"on the host"},
                {"in collectives"},
                {"", TextTable::kText},
                {"host", TextTable::kText},
                {"file", TextTable::kName}},
               ranks, rank_row);
  if (!shows_some) return;
  page.paragraph(fmt::format("The {} ranks waited from {} to {}, and the median is {}.",
                             format_count(ranks.size()), format_duration(ranks.front().waited),
                             format_duration(ranks.back().waited),
                             format_duration(ranks[(ranks.size() - 1) / 2].waited)));
}

// All the collectives of one name.
struct CollectiveKind {
  std::string name;
  Distribution skew;
  uint64_t count = 0, transfer_ns = 0, bytes = 0;
  uint64_t sized_transfer_ns = 0;            // That of the collectives whose size is known.
  std::map<uint32_t, uint64_t> last_counts;  // By rank.
};

std::vector<CollectiveKind> sum_by_name(const std::vector<CollectiveRow>& collectives) {
  std::map<std::string_view, CollectiveKind> by_name;
  for (const CollectiveRow& collective : collectives) {
    CollectiveKind& kind = by_name[*collective.name];
    if (kind.count++ == 0) kind.name = *collective.name;
    kind.transfer_ns += collective.transfer_ns;
    kind.bytes += collective.bytes;
    if (collective.bytes > 0) kind.sized_transfer_ns += collective.transfer_ns;
    if (collective.skew_ns) kind.skew.add(*collective.skew_ns);
    if (collective.last_rank) ++kind.last_counts[*collective.last_rank];
  }
  std::vector<CollectiveKind> kinds;
  kinds.reserve(by_name.size());
  for (auto& [name, kind] : by_name) kinds.push_back(std::move(kind));
  analysis::sort_rows(kinds, [](const CollectiveKind& a, const CollectiveKind& b) {
    return a.transfer_ns + a.skew.total() > b.transfer_ns + b.skew.total();
  });
  return kinds;
}

Row collective_row(const CollectiveKind& kind) {
  Row row = {format_count(kind.count),
             format_duration(kind.transfer_ns),
             "-",
             "-",
             "-",
             format_bytes(kind.bytes),
             "-",
             kind.name};
  if (kind.skew.count() > 0) {
    const auto [rank, count] = *std::ranges::max_element(
        kind.last_counts, {}, [](const auto& entry) { return entry.second; });
    row[2] = format_duration(kind.skew.total());
    row[3] = format_duration(kind.skew.max());
    row[4] = fmt::format("{} ({}x)", rank, format_count(count));
  }
  if (kind.sized_transfer_ns > 0) {
    row[6] = format_amount(
        1e9 * static_cast<double>(kind.bytes) / static_cast<double>(kind.sized_transfer_ns), "B/s");
  }
  return row;
}

}  // namespace

void add_ranks(TextPage& page, const analysis::Report& report) {
  add_waits(page, report.ranks);
  page.ranking("Collectives (skew: from the first rank's start to the last's)",
               {{"count"},
                {"transfer"},
                {"skew"},
                {"largest"},
                {"mostly last"},
                {"bytes"},
                {"bandwidth"},
                {"name", TextTable::kName}},
               sum_by_name(report.collectives), collective_row);
}

}  // namespace weave::report
