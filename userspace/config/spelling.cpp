#include "config/spelling.h"

#include <algorithm>
#include <numeric>

namespace weave::config {
namespace {

// A damaged file may give us a huge word, and no real name is longer than this.
constexpr size_t kLongestWord = 256;

// This is Levenshtein's distance, computed one row at a time. row[i] is the distance between the
// part of `word` that has been seen so far and the first i characters of `candidate`.
size_t edit_distance(std::string_view word, std::string_view candidate) {
  std::vector<size_t> row(candidate.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : word) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t by_replacing = diagonal + (c == candidate[i - 1] ? 0 : 1);
      const size_t by_inserting_or_deleting = std::min(row[i], row[i - 1]) + 1;
      diagonal = row[i];
      row[i] = std::min(by_replacing, by_inserting_or_deleting);
    }
  }
  return row.back();
}

}  // namespace

Suggestion nearest(std::string_view word, const std::vector<std::string>& candidates) {
  Suggestion best;
  for (const std::string& candidate : candidates) {
    const size_t edits = edit_distance(word.substr(0, kLongestWord), candidate);
    if (edits < best.edits) best = {.name = candidate, .edits = edits};
  }
  return best;
}

}  // namespace weave::config
