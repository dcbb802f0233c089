#include "symbols/distinct_names.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <set>

#include "base/text.h"

namespace weave::symbols {
namespace {

using Words = std::vector<std::string_view>;

// Less room than this says nothing, so a very narrow name may end up wider than was asked.
constexpr size_t kMinPartWidth = 4;

bool is_in_word(unsigned char byte) { return byte >= 0x80 || byte == '_' || isalnum(byte) != 0; }

Words words_of(std::string_view name) {
  Words words;
  for (auto start = name.begin();
       (start = std::find_if(start, name.end(), is_in_word)) != name.end();) {
    const auto end = std::find_if_not(start, name.end(), is_in_word);
    // "(anonymous namespace)" says nothing about a name, unlike the word that follows it.
    const std::string_view word(start, end);
    if (word != "anonymous" && word != "namespace") words.push_back(word);
    start = end;
  }
  return words;
}

// Returns, for each of the names, the words at which it parts from the others. Think of the names
// as a tree in which those that start with the same words share a branch: these are its forks.
std::vector<Words> telling_words(const Words& names) {
  std::vector<Words> words, telling(names.size());
  struct Branch {
    std::vector<size_t> members;
    size_t depth = 0;
  };
  std::vector<Branch> branches(1);
  for (size_t i = 0; i < names.size(); ++i) {
    words.push_back(words_of(names[i]));
    branches[0].members.push_back(i);
  }
  while (!branches.empty()) {
    const Branch branch = std::move(branches.back());
    branches.pop_back();
    std::map<std::string_view, std::vector<size_t>> by_next_word;
    for (const size_t i : branch.members)
      by_next_word[branch.depth < words[i].size() ? words[i][branch.depth] : ""].push_back(i);
    for (auto& [word, members] : by_next_word) {
      if (word.empty()) continue;
      if (by_next_word.size() > 1) {
        for (const size_t i : members) telling[i].push_back(word);
      }
      if (members.size() > 1) branches.push_back({std::move(members), branch.depth + 1});
    }
  }
  return telling;
}

// The last word tells a name from those that are most like it, so the first words are dropped.
std::string hint_of(const Words& words, size_t width) {
  std::string hint;
  for (auto word = words.rbegin(); word != words.rend(); ++word) {
    const std::string longer = printable(*word) + (hint.empty() ? "" : " ") + hint;
    if (!hint.empty() && columns(longer) > width) break;
    hint = longer;
  }
  return hint.empty() ? hint : " [" + elide(hint, width) + "]";
}

class DistinctNames {
 public:
  DistinctNames(size_t width, Shortener shorten_one) : width_(width), shorten_one_(shorten_one) {}

  std::vector<std::string> shorten_all(const std::vector<std::string>& names) {
    std::map<std::string, Words> alike;
    for (const std::string& name : names) {
      const auto [entry, is_new] = short_names_.try_emplace(name);
      if (!is_new) continue;
      entry->second = shorten_one_(name, width_);
      alike[entry->second].push_back(name);
      taken_.insert(entry->second);
    }
    for (const auto& [short_name, group] : alike) {
      if (group.size() > 1) tell_apart(group);
    }
    std::vector<std::string> result;
    result.reserve(names.size());
    for (const std::string& name : names) result.push_back(short_names_[name]);
    return result;
  }

 private:
  void tell_apart(const Words& group) {
    const std::vector<Words> telling = telling_words(group);
    size_t last_number = 0;
    for (size_t i = 0; i < group.size(); ++i) {
      std::string& short_name = short_names_[group[i]];
      if (short_name == group[i]) continue;  // It is shown whole.
      const std::string hint = hint_of(telling[i], std::max(kMinPartWidth, width_ / 2));
      short_name = with_ending(group[i], hint);
      while (!taken_.insert(short_name).second)
        short_name = with_ending(group[i], fmt::format(" #{}", ++last_number));
    }
  }

  std::string with_ending(std::string_view name, const std::string& ending) const {
    const size_t room = width_ - std::min(width_, columns(ending));
    return shorten_one_(name, std::max(kMinPartWidth, room)) + ending;
  }

  size_t width_;
  Shortener shorten_one_;
  std::map<std::string_view, std::string> short_names_;  // By the whole name.
  std::set<std::string> taken_;
};

}  // namespace

std::string shorten_text(std::string_view text, size_t width) {
  return elide(printable(text), width);
}

std::vector<std::string> shorten_distinctly(const std::vector<std::string>& names, size_t width,
                                            Shortener shorten_one) {
  return DistinctNames(width, shorten_one).shorten_all(names);
}

}  // namespace weave::symbols
