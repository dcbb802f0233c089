#include "analysis/flames.h"

namespace weave::analysis {
namespace {

using symbols::Frame;

// Without our own frames, and in Python without the interpreter's between those of the program.
Words frames_of(const timeline::Trace& trace, StackId stack) {
  Words names;
  bool in_python = false;
  for (; stack != timeline::kNoStack; stack = trace.stacks.caller(stack)) {
    const Frame& frame = trace.stacks.top(stack);
    const std::string_view file = std::string_view(frame.file).substr(frame.file.rfind('/') + 1);
    in_python = in_python || frame.kind == Frame::Kind::kPython;
    const bool is_interpreter = frame.kind == Frame::Kind::kNative &&
                                (file.starts_with("python") || file.starts_with("libpython"));
    if (file.starts_with("libweave") || (in_python && is_interpreter)) continue;
    std::string name = frame.label();
    if (names.empty() || !frame.function.empty() || names.back() != name)
      names.push_back(std::move(name));
  }
  std::ranges::reverse(names);
  return names;
}

}  // namespace

Flame gpu_flame(const timeline::Trace& trace, const Selection& selection, Gaps& gaps) {
  FlatMap<uint64_t> sums;
  for (const timeline::Work& work : trace.works) {
    if (!selection.has(work)) continue;
    const timeline::Span* launch = trace.launch_of(work);
    sums[{uint64_t{gaps.stack_of(launch)} << 32 | (launch != nullptr ? launch->name : kNoCall),
          trace.name_of(work)}] += work.end - work.start;
  }
  Flame flame;
  for (const auto& [key, ns] : sums.entries()) {
    Words names = frames_of(trace, static_cast<StackId>(key.first >> 32));
    const auto call = static_cast<uint32_t>(key.first);
    const std::string name = call != kNoCall ? trace.names.text(call) : "[launch not recorded]";
    if (names.empty() || names.back() != name) names.push_back(name);
    names.push_back(trace.names.text(static_cast<uint32_t>(key.second)));
    flame[names] += ns;
  }
  return flame;
}

Flame idle_flame(const timeline::Trace& trace, const IdleTotals& totals) {
  Flame flame;
  for (const IdleTotals::Entry& entry : totals.entries()) {
    Words names = frames_of(trace, entry.stack);
    if (entry.call != kNoCall && (names.empty() || names.back() != trace.names.text(entry.call)))
      names.push_back(trace.names.text(entry.call));
    names.push_back(fmt::format("[{}]", key_of(entry.cause)));
    flame[names] += entry.ns;
  }
  return flame;
}

}  // namespace weave::analysis
