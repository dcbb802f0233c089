#include "export/page_names.h"

#include <fmt/core.h>

#include "base/text.h"
#include "symbols/distinct_names.h"
#include "symbols/libraries.h"

namespace weave::exporters {
namespace {

using report::Json;
using timeline::kNoStack;
using timeline::StackId;

// Past the first limit, long names lose their middles. Past the second, all further names are one.
constexpr size_t kMaxWholeNameBytes = 2'000'000, kMaxNames = 50'000;
constexpr size_t kElidedNameWidth = 60;
constexpr size_t kShortNameWidth = 100;
constexpr size_t kMaxStackNodes = 200'000;
constexpr uint32_t kNamesCut = 1, kStacksCut = 1;  // The entries that stand for all that are cut.

// Our own frames, and the interpreter's between those of Python, say nothing about the program.
bool is_plumbing(const symbols::Frame& frame) {
  return symbols::is_our_binary(frame.file) || symbols::is_python_binary(frame.file);
}

}  // namespace

PageNames::PageNames(analysis::Analyses& analyses, const Chart& chart)
    : analyses_(analyses),
      chart_(chart),
      by_label_(chart.labels.size()),
      by_stack_(analyses.trace.stacks.size()) {
  names_.id("");
  names_.id(fmt::format("[left out: the page holds {} names]", kMaxNames));
  nodes_ = {
      {}, {.function = name(fmt::format("[left out: the page holds {} frames]", kMaxStackNodes))}};
  for (LabelId id = 0; id < chart.labels.size(); ++id) labels_by_text_[chart.labels[id]] = id;
  // The scripts tell lanes apart by their owners, so those must not be among the names that are
  // cut.
  for (const Group& group : chart.groups) {
    for (const Lane& lane : group.lanes) label(lane.owner);
  }
}

uint32_t PageNames::name(std::string_view text) {
  if (names_.size() >= kMaxNames) return text.empty() ? 0 : kNamesCut;
  std::string shown = printable(text);
  if (name_bytes_ > kMaxWholeNameBytes && columns(shown) > kElidedNameWidth) {
    const size_t left_out = columns(shown) - kElidedNameWidth;
    shown = fmt::format("{} [{} characters left out]", elide(shown, kElidedNameWidth), left_out);
  }
  const size_t count = names_.size();
  const uint32_t id = names_.id(shown);
  if (names_.size() > count) name_bytes_ += shown.size();
  return id;
}

uint32_t PageNames::label(LabelId label) {
  if (label != 0 && by_label_[label] == 0) by_label_[label] = name(chart_.labels[label]);
  return by_label_[label];
}

uint32_t PageNames::find_label(std::string_view text) {
  const auto found = labels_by_text_.find(text);
  return found != labels_by_text_.end() ? label(found->second) : 0;
}

uint32_t PageNames::add_node(uint32_t caller, StackId stack) {
  const symbols::Stacks& stacks = analyses_.trace.stacks;
  const symbols::Frame& frame = stacks.top(stack);
  if (is_plumbing(frame)) return caller;
  const std::string& file = frame.source_file();
  nodes_.push_back({.caller = caller,
                    .function = name(frame.label()),
                    .place = name(frame.line != 0 ? fmt::format("{}:{}", file, frame.line) : file),
                    .is_own = analyses_.code.has_own_frame(stack) &&
                              analyses_.code.where(stack) == stacks.top_id(stack)});
  return static_cast<uint32_t>(nodes_.size() - 1);
}

uint32_t PageNames::stack(StackId stack) {
  std::vector<StackId> missing;
  for (; stack != kNoStack && by_stack_[stack] == 0; stack = analyses_.trace.stacks.caller(stack))
    missing.push_back(stack);
  if (!missing.empty() && nodes_.size() + missing.size() > kMaxStackNodes) return kStacksCut;
  uint32_t node = by_stack_[stack];
  for (; !missing.empty(); missing.pop_back())
    node = by_stack_[missing.back()] = add_node(node, missing.back());
  return node;
}

// A stack is [caller, function, file and line, whether it is the user's own code].
Json PageNames::finish() {
  std::vector<std::string> whole(names_.size());
  for (uint32_t id = 0; id < whole.size(); ++id) whole[id] = names_.text(id);
  std::vector<std::string> shortened = symbols::shorten_distinctly(whole, kShortNameWidth);
  for (size_t id = 0; id < whole.size(); ++id) {
    if (shortened[id] == whole[id]) shortened[id].clear();
  }
  return Json::object({{"whole", whole},
                       {"short", shortened},
                       {"stacks", Json::array_of(nodes_, [](const Node& node) {
                          return Json::array(node.caller, node.function, node.place,
                                             node.is_own ? 1 : 0);
                        })}});
}

}  // namespace weave::exporters
