#include "analysis/rules.h"

#include <string>

#include "analysis/idle_slice.h"
#include "analysis/own_code.h"
#include "analysis/wait_chains.h"
#include "base/glob.h"
#include "base/step_names.h"

namespace weave::analysis {
namespace {

// These lists are globs, separated by spaces.
constexpr const char* kLoaderNames =
    "*DataLoader* *dataloader dataload* data_load* load_data* load_*batch* next_batch get_batch* "
    "fetch_batch* read_batch* IteratorGetNext*";
constexpr const char* kLoaderFiles = "*torch/utils/data/* *torchdata/* *tensorflow/python/data/*";

constexpr const char* kCompilingCalls =
    "cl*BuildProgram clCompileProgram clLinkProgram *ModuleLoad* cuLibraryLoad* cuLink* "
    "*rtcCompileProgram *GraphInstantiate*";
constexpr const char* kCompilingFiles =
    "*triton/compiler/* *triton/runtime/autotuner.py *torch/_dynamo/convert_frame.py "
    "*torch/_inductor/compile_fx.py *jax/_src/compiler.py */libnvrtc* */libnvJitLink* "
    "*/libnvidia-ptxjitcompiler* */libhiprtc* */libamd_comgr*";
constexpr const char* kCompilingRanges = "*(dynamo_timed) XlaCompile* *::Compile";

constexpr const char* kAllocatingCalls =
    "*Malloc* *MemAlloc* *HostAlloc* cudaFree* hipFree* hipHostFree cuMemFree* *HostRegister* "
    "*HostUnregister* cuMemCreate cuMemMap cuMemUnmap cuMemRelease cuMemSetAccess clCreateBuffer* "
    "clCreateImage* clReleaseMemObject clSVMAlloc clSVMFree";

constexpr const char* kChildWaits = "do_wait kernel_wait* wait[34] waitpid waitid";

// Whether a range or a function with this name fetches the job's input.
bool is_named_as_loader(std::string_view name) {
  // A method's name has its class before it, and a C++ function's its parameters after it.
  const std::string_view function = name.substr(0, name.find('('));
  return is_listed(kLoaderNames, name) ||
         is_listed(kLoaderNames, function.substr(function.find_last_of(":.") + 1));
}

}  // namespace

RuleFinder::RuleFinder(const timeline::Trace& trace, OwnCode& own_code)
    : trace_(trace),
      own_code_(own_code),
      loader_times_(trace, is_named_as_loader),
      by_frame_(trace.stacks.frames().size()),
      by_stack_(trace.stacks.size()) {}

RuleFinder::Clues RuleFinder::clues_of_frame(uint32_t frame_id) {
  Clues& clues = by_frame_[frame_id];
  if (clues.is_known) return clues;
  const symbols::Frame& frame = trace_.stacks.frames()[frame_id];
  return clues = {.is_known = true,
                  .loads_data =
                      is_named_as_loader(frame.function) || is_listed(kLoaderFiles, frame.file),
                  .compiles = is_listed(kCompilingFiles, frame.file) ||
                              is_listed(kCompilingRanges, frame.function),
                  .waits_for_child = is_listed(kChildWaits, frame.function)};
}

RuleFinder::Clues RuleFinder::clues_of_stack(timeline::StackId stack) {
  Clues& clues = by_stack_[stack];
  if (clues.is_known) return clues;
  clues.is_known = true;
  for (; stack != timeline::kNoStack; stack = trace_.stacks.caller(stack)) {
    const Clues of_frame = clues_of_frame(trace_.stacks.top_id(stack));
    clues.loads_data |= of_frame.loads_data;
    clues.compiles |= of_frame.compiles;
    clues.waits_for_child |= of_frame.waits_for_child;
  }
  return clues;
}

// The first rule that fits wins. So a loader that reads a disk is slow data loading.
std::optional<Rule> RuleFinder::rule_of(Cause cause, timeline::StackId stack, uint32_t call,
                                        uint32_t range) {
  if (cause == Cause::kGraphGap || cause == Cause::kDeviceDependency ||
      cause == Cause::kLaunchLatency || own_code_.is_communication(stack))
    return std::nullopt;
  if (cause == Cause::kGc) return Rule::kGc;
  if (cause == Cause::kGilWait) return Rule::kGil;
  if (cause == Cause::kCpuStarved) return Rule::kCpuContention;

  const Clues clues = clues_of_stack(stack);
  const std::string_view range_name =
      range != kNoName ? std::string_view(trace_.names.text(range)) : "";
  if (clues.compiles || is_listed(kCompilingRanges, range_name)) return Rule::kCompilation;
  if (call != kNoName) {
    if (is_listed(kCompilingCalls, trace_.names.text(call))) return Rule::kCompilation;
    if (is_listed(kAllocatingCalls, trace_.names.text(call))) return Rule::kAllocation;
    return std::nullopt;
  }
  if (clues.loads_data || is_named_as_loader(range_name)) return Rule::kDataLoading;
  if (cause == Cause::kDiskWait || cause == Cause::kNetworkWait) return Rule::kBlockingIo;
  if ((cause == Cause::kIpcWait && !clues.waits_for_child) ||
      (cause == Cause::kLockWait && is_in_queue(trace_.stacks, stack)))
    return Rule::kDataLoading;

  // Advice about host code has to say which. A whole step is no place.
  const bool has_place =
      range != kNoName ? !is_named_as_step(range_name) : own_code_.where(stack) != kNoFrame;
  return has_place ? std::optional(Rule::kHostCode) : std::nullopt;
}

}  // namespace weave::analysis
