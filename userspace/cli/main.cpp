// The `perf weave` command. This file only lists the verbs, and runs the one that is asked for.
#include <algorithm>
#include <exception>
#include <new>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/own_command.h"
#include "base/text.h"
#include "cli/command_line.h"
#include "cli/find_own_command.h"
#include "cli/perf_signals.h"
#include "cli/verbs.h"

namespace weave::cli {
namespace {

int dispatch(std::vector<std::string> arguments) {
  if (!arguments.empty() && arguments[0] == "record") {
    exit_when_perf_does();
    return run_record({arguments.begin() + 1, arguments.end()});
  }
  if (arguments.size() >= 2 && arguments[0] == "mem" && arguments[1] == "record") {
    exit_when_perf_does();
    return run_mem_record({arguments.begin() + 2, arguments.end()});
  }

  CommandLine line("perf weave", "perf-weave " WEAVE_VERSION,
                   "GPU counters, kernels and API calls in stock perf's recordings.");
  line.add_help_entry("record", "Record a job and its host: CPU, GPU, network, disk and memory");
  line.add_verb("top", make_top_verb(), "Show live how busy each GPU is, and why it is idle");
  line.add_verb("run", make_run_verb(), "Run a command with the GPU adapters loaded into it");
  line.add_verb("serve", make_serve_verb(),
                "Feed the module's PMUs until interrupted (needs root)");
  line.add_verb("report", make_report_verb(),
                "Say why the GPU was idle, and summarise all that was recorded");
  line.add_verb("query", make_query_verb(), "Run SQL on kernels, calls, idle time and the rest");
  line.add_verb("export", make_export_verb(),
                "Write a Perfetto trace, a web page, a picture, folded stacks, CSV or SQLite");
  line.add_verb("mem", make_mem_verb(), "Say which kinds of memory the samples touched");
  line.add_verb("info", make_info_verb(), "Count a recording's events");
  line.add_verb("list", make_list_verb(), "Show what can be counted here");
  line.add_verb("stat", make_stat_verb(),
                "Show rates, ratios and watts live, and totals at the end");
  line.add_verb("doctor", make_doctor_verb(),
                "Say what works here, and the remedy for what does not");
  return line.run(std::move(arguments));
}

}  // namespace
}  // namespace weave::cli

int main(int argc, char** argv) {
  weave::set_own_command_finder(weave::cli::find_own_command);
  try {
    std::vector<std::string> arguments(argv + std::min(argc, 1), argv + argc);
    // Under the name weave-rocprofv3, the program stands in for AMD's launcher.
    if (argc > 0 && std::string_view(argv[0]).ends_with("rocprofv3"))
      arguments.insert(arguments.begin(), "run");
    return weave::cli::dispatch(std::move(arguments));
  } catch (const std::bad_alloc&) {
    weave::print_message("out of memory");
  } catch (const std::exception& error) {
    weave::print_message(error.what());
  }
  return weave::cli::kFailure;
}
