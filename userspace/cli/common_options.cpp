#include "cli/common_options.h"

#include "analysis/report.h"
#include "base/time_window.h"

namespace weave::cli {
namespace {

constexpr const char* kDefaultInput = "perf.data";

}  // namespace

void add_json_flag(OptionList& options, bool& json) {
  options.add_flag("--json", json, "Print JSON");
}

void add_recording_option(OptionList& options, std::string& input) {
  input = kDefaultInput;
  options.add("-i,--input", input, "The recording; - for a pipe").value_name("FILE").show_default();
}

void add_library_options(OptionList& options, analysis::Libraries& libraries) {
  options.add("--skip-library", libraries.skip, "Look past this file's functions for 'where'")
      .value_name("GLOB");
  options.add("--keep-library", libraries.keep, "Do not look past this one, though it is a runtime")
      .value_name("GLOB");
}

Option add_trace_options(OptionList& options, analysis::ReportOptions& trace) {
  trace.inputs.files = {kDefaultInput};
  const Option input = options
                           .add("-i,--input", trace.inputs.files,
                                "A recording (perf.data), another profiler's trace, a folder "
                                "of traces, or - for a pipe. Several are merged")
                           .value_name("FILE");
  const auto set_time = [&trace](const std::string& text) {
    trace.filters.time = TimeWindow(text);
  };
  options
      .add_parsed("--time", set_time,
                  "Only this time: seconds as perf prints them, +seconds or percentages")
      .value_name("START,END");
  options.add("--pid", trace.filters.pids, "Only these processes").comma_separated();
  options.add("--gpu", trace.filters.gpus, "Only these devices").comma_separated();
  options
      .add("--range", trace.filters.ranges,
           "Only the ranges of this name, and the work launched in them")
      .value_name("GLOB");
  options.add("--step", trace.step, "The range, mark or kernel that begins each step")
      .value_name("NAME");
  options
      .add("--collective", trace.collectives, "Count the kernels of this name as collectives too")
      .value_name("GLOB")
      .one_word_per_use();
  add_library_options(options, trace.libraries);
  options.add("--symfs", trace.inputs.symfs, "Look for binaries under this root first")
      .existing_directory()
      .value_name("DIR");
  return input;
}

void add_counter_options(OptionList& options, std::vector<std::string>& events,
                         std::vector<std::string>& gpu_metrics) {
  options.add("-e,--event", events, "Also count this event of a PMU in sysfs, such as msr/tsc/")
      .value_name("EVENT")
      .one_word_per_use();
  options
      .add("--gpu-metric", gpu_metrics,
           "A GPU counter, by the vendor's name, in place of the defaults")
      .value_name("NAME")
      .one_word_per_use();
}

}  // namespace weave::cli
