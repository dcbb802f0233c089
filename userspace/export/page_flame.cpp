// Writes a flame graph as JSON of bounded size.
#include <algorithm>
#include <map>

#include "base/interner.h"
#include "export/page_parts.h"
#include "symbols/distinct_names.h"

namespace weave::exporters {
namespace {

constexpr size_t kMaxStacks = 2000;
constexpr size_t kMaxNames = 10'000;
constexpr size_t kMaxNameWidth = 150;
constexpr size_t kMaxDepth = 64;

}  // namespace

// Each stack is an array: its weight in ns, then its frames as indexes into a list of names. The
// heaviest stacks come first. What is past a limit becomes a frame that says how much it is.
Json page_flame(const analysis::Flame& flame) {
  std::multimap<uint64_t, const std::vector<std::string>*, std::greater<>> heaviest_first;
  for (const auto& [frames, ns] : flame) heaviest_first.emplace(ns, &frames);

  Interner names;
  Json stacks = Json::array();
  size_t stack_count = 0;
  uint64_t left_out_ns = 0;
  for (const auto& [ns, frames] : heaviest_first) {
    if (stack_count >= kMaxStacks || names.size() >= kMaxNames) {
      left_out_ns += ns;
      continue;
    }
    Json stack = Json::array(ns);
    const size_t depth = std::min(frames->size(), kMaxDepth);
    if (depth < frames->size())
      stack.push_back(names.id(fmt::format("[outer frames left out: {}]", frames->size() - depth)));
    for (const std::string& name : std::span(*frames).last(depth)) stack.push_back(names.id(name));
    stacks.push_back(std::move(stack));
    ++stack_count;
  }
  if (left_out_ns > 0) {
    const std::string name = fmt::format("[smaller stacks: {}]", flame.size() - stack_count);
    stacks.push_back(Json::array(left_out_ns, names.id(name)));
  }

  std::vector<std::string> texts(names.size());
  for (uint32_t id = 0; id < names.size(); ++id) texts[id] = names.text(id);
  return Json::object({{"names", symbols::shorten_distinctly(texts, kMaxNameWidth)},
                       {"stacks", std::move(stacks)}});
}

}  // namespace weave::exporters
