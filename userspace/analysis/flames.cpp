#include "analysis/flames.h"

#include <fmt/core.h>

#include <algorithm>
#include <string_view>
#include <utility>

#include "base/flat_map.h"
#include "symbols/libraries.h"

namespace weave::analysis {
namespace {

using symbols::Frame;

// The names of a stack's frames, with the outermost first. It leaves out perf-weave's own frames,
// and the interpreter's frames outside the innermost Python function. Nameless frames that follow
// each other in the same file are shown once.
std::vector<std::string> frame_names(const timeline::Trace& trace, StackId stack) {
  std::vector<std::string> names;
  bool has_seen_python = false;
  for (; stack != timeline::kNoStack; stack = trace.stacks.caller(stack)) {
    const Frame& frame = trace.stacks.top(stack);
    const std::string_view file = std::string_view(frame.file).substr(frame.file.rfind('/') + 1);
    if (frame.kind == Frame::Kind::kPython) has_seen_python = true;
    const bool is_interpreter = symbols::is_python_binary(frame.file);
    if (symbols::is_our_binary(frame.file) || (has_seen_python && is_interpreter)) continue;
    std::string name = frame.label();
    if (frame.kind == Frame::Kind::kPython && frame.line != 0)
      name += fmt::format(" ({}:{})", file, frame.line);
    const bool repeats_nameless = frame.function.empty() && !names.empty() && names.back() == name;
    if (!repeats_nameless) names.push_back(std::move(name));
  }
  std::reverse(names.begin(), names.end());
  return names;
}

// A stack that was taken inside an API call may already end with that call.
void add_call(std::vector<std::string>& names, std::string call) {
  if (names.empty() || names.back() != call) names.push_back(std::move(call));
}

}  // namespace

Flame gpu_flame(const timeline::Trace& trace, const Selection& selection, Gaps& gaps) {
  // Slices are summed by ids first, so that names are built only once for each distinct stack.
  struct Sum {
    StackId stack = timeline::kNoStack;
    uint32_t call = kNoName, kernel = 0;
    uint64_t ns = 0;
  };
  FlatMap<Sum> sums;
  for (const timeline::GpuSlice& slice : trace.gpu_slices) {
    if (!selection.has(slice)) continue;
    const timeline::ThreadSlice* launch = trace.launch_of(slice);
    const StackId stack = gaps.stack_of(launch);
    const uint32_t call = launch != nullptr ? launch->name : kNoName;
    const uint32_t kernel = trace.name_of(slice);
    Sum& sum = sums[{uint64_t{stack} << 32 | call, kernel}];
    sum = {.stack = stack, .call = call, .kernel = kernel, .ns = sum.ns + slice.end - slice.start};
  }

  Flame flame;
  for (const auto& [key, sum] : sums.entries()) {
    std::vector<std::string> names = frame_names(trace, sum.stack);
    add_call(names, sum.call != kNoName ? trace.names.text(sum.call) : "[launch not recorded]");
    names.push_back(trace.names.text(sum.kernel));
    flame[std::move(names)] += sum.ns;
  }
  return flame;
}

Flame idle_flame(const timeline::Trace& trace, const IdleTotals& totals) {
  Flame flame;
  for (const IdleTotal& total : totals.idle) {
    if (total.part != IdlePart::kBetween) continue;
    std::vector<std::string> names = frame_names(trace, total.stack);
    if (names.empty() && total.range != kNoName) names.push_back(trace.names.text(total.range));
    if (total.call != kNoName) add_call(names, trace.names.text(total.call));
    names.push_back(std::string("[") + key_of(total.cause) + "]");
    flame[std::move(names)] += total.ns;
  }
  return flame;
}

}  // namespace weave::analysis
