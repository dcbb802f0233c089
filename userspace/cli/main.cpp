#include <sys/prctl.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <csignal>
#include <sstream>

#include "base/text.h"
#include "cli/verbs.h"
#include "session/run.h"
#include "uapi/weave_provide.h"

namespace weave::cli {
namespace {

CLI::App* add_reading_verb(CLI::App& app, const char* name, const char* summary,
                           ReadOptions& options) {
  CLI::App* verb = app.add_subcommand(name, summary);
  verb->add_option("-i,--input", options.input, "The recording; - for a pipe")
      ->type_name("FILE")
      ->capture_default_str();
  verb->add_flag("--json", options.json, "Print JSON");
  return verb;
}

void add_counter_options(CLI::App* verb, Words& events, Words& gpu_metrics) {
  verb->add_option("-e,--event", events,
                   "Also count this event of a PMU in sysfs, such as msr/tsc/")
      ->type_name("EVENT")
      ->allow_extra_args(false);
  verb->add_option("--gpu-metric", gpu_metrics,
                   "A GPU counter, by the vendor's name, in place of the defaults")
      ->type_name("NAME")
      ->allow_extra_args(false);
}

CLI::App* add_stat(CLI::App& app, StatOptions& options) {
  CLI::App* verb =
      app.add_subcommand("stat", "Show rates, ratios and watts live, and totals at the end");
  verb->add_option("-m,--metrics", options.groups, "Groups to show; all by default")
      ->delimiter(',')
      ->check(CLI::IsMember(sources::kMetricGroups))
      ->allow_extra_args(false);
  verb->add_option("-I,--interval", options.interval_ms,
                   "Milliseconds between tables; 0 for the totals alone")
      ->check(CLI::Range(0, 86'400'000))
      ->capture_default_str();
  add_counter_options(verb, options.events, options.gpu_metrics);
  verb->add_flag("--csv", options.csv, "Print CSV")
      ->excludes(verb->add_flag("--json", options.json, "Print a line of JSON for each table"));
  verb->footer(
      "It counts the whole machine, while CMD runs or until Ctrl-C:\n  perf weave stat -m "
      "memory,power -- CMD [ARGS...]");
  return verb;
}

CLI::App* add_serve(CLI::App& app, ServeOptions& options) {
  CLI::App* verb =
      app.add_subcommand("serve", "Feed the module's PMUs until interrupted (needs root)");
  CLI::Option* simulate =
      verb->add_flag("--simulate", options.simulate, "Also serve simulated GPUs as amdgpu_pmu");
  verb->add_option("--gpus", options.gpus, "How many GPUs to simulate")
      ->check(CLI::Range(1, WEAVE_MAX_DEVICES))
      ->capture_default_str()
      ->needs(simulate);
  verb->add_option("--interval", options.interval_ms, "Milliseconds between readings")
      ->check(CLI::Range(1, 10'000))
      ->capture_default_str();
  add_counter_options(verb, options.events, options.gpu_metrics);
  return verb;
}

// Turns a parser's Error into wrong usage.
template <class Parse>
CLI::Option* add_parsed(CLI::App* verb, const char* name, const char* type, const char* summary,
                        Parse parse) {
  const auto take = [name, parse](const std::string& text) {
    try {
      parse(text);
    } catch (const Error& error) {
      throw CLI::ValidationError(name, error.what());
    }
  };
  return verb->add_option_function<std::string>(name, take, summary)->type_name(type);
}

std::vector<analysis::MemoryKey> parse_keys(const std::string& text) {
  std::vector<analysis::MemoryKey> keys;
  std::istringstream words(text);
  for (std::string word; std::getline(words, word, ',');) {
    const auto& names = analysis::kMemoryKeyNames;
    const auto* name = std::ranges::find(names, word == "sym" ? "symbol" : word);
    if (name != std::end(names)) {
      keys.push_back(static_cast<analysis::MemoryKey>(name - names));
    } else if (word != "type") {
      throw Error("'{}' is not one of type, comm, pid, dso, symbol and node", word);
    }
  }
  return keys;
}

CLI::App* add_mem(CLI::App& app, ReadOptions& read_options, analysis::MemoryOptions& options) {
  CLI::App* verb =
      add_reading_verb(app, "mem", "Say which kinds of memory the samples touched", read_options);
  verb->add_option("--iomem", options.iomem, "The recorded machine's /proc/iomem")
      ->type_name("FILE");
  CLI::Option* tree = verb->add_flag("--tree", options.tree, "Show the map's nested ranges");
  add_parsed(verb, "-s,--sort", "KEYS", "Split each type by comm, pid, dso, symbol or node",
             [&](const std::string& text) { options.keys = parse_keys(text); })
      ->excludes(tree);
  add_parsed(verb, "--time", "START,END",
             "Only these samples: seconds as perf prints them, +seconds or percentages",
             [&](const std::string& text) { options.window = analysis::TimeWindow(text); });
  add_parsed(verb, "-I,--interval", "TIME", "Rows for each interval, such as 250ms or 2s",
             [&](const std::string& text) { options.interval = analysis::parse_interval(text); })
      ->excludes(tree);
  verb->add_flag("-f,--force")->group("");  // perf script's, which habit brings along.
  verb->footer("To record:\n  perf weave mem record [PERF RECORD OPTIONS] [--] CMD [ARGS...]");
  return verb;
}

CLI::Option* add_trace_options(CLI::App* verb, analysis::ReportOptions& of) {
  of.inputs.files = {"perf.data"};
  CLI::Option* input = verb->add_option("-i,--input", of.inputs.files,
                                        "A recording (perf.data; - for a pipe), or a trace of "
                                        "rocprofv3 or PyTorch. Several are merged")
                           ->type_name("FILE");
  add_parsed(verb, "--time", "START,END",
             "Only this time: seconds as perf prints them, +seconds or percentages",
             [&](const std::string& text) { of.filters.time = analysis::TimeWindow(text); });
  verb->add_option("--pid", of.filters.pids, "Only these processes")->delimiter(',');
  verb->add_option("--gpu", of.filters.gpus, "Only these devices")->delimiter(',');
  verb->add_option("--range", of.filters.ranges,
                   "Only the ranges of this name, and the work launched in them")
      ->type_name("GLOB");
  verb->add_option("--skip-library", of.libraries.skip,
                   "Look past this file's functions for 'where'")
      ->type_name("GLOB");
  verb->add_option("--keep-library", of.libraries.keep,
                   "Do not look past this one, though it is a runtime")
      ->type_name("GLOB");
  verb->add_option("--symfs", of.inputs.symfs, "Look for binaries under this root first")
      ->check(CLI::ExistingDirectory)
      ->type_name("DIR");
  return input;
}

CLI::App* add_report(CLI::App& app, ReadOptions& options, analysis::ReportOptions& of,
                     Words& diff) {
  CLI::App* verb =
      app.add_subcommand("report", "Say why the GPU was idle, and summarise all that was recorded");
  CLI::Option* input = add_trace_options(verb, of);
  verb->add_option("--diff", diff, "What changed for each kernel and cause")
      ->expected(2)
      ->type_name("OLD NEW")
      ->excludes(input);
  verb->add_flag("--json", options.json, "Print JSON");
  verb->add_option("--top", options.top, "Rows in each table of the text; 0 for all")
      ->check(CLI::Range(0, INT_MAX).description(""))
      ->capture_default_str();
  return verb;
}

CLI::App* add_export(CLI::App& app, ExportOptions& options) {
  static const Words kEndings = {".pftrace", ".html", ".svg", ".png", ".folded", ".csv"};
  CLI::App* verb = app.add_subcommand(
      "export", "Write a Perfetto trace, a web page, a picture, folded stacks or CSV");
  add_trace_options(verb, options.of);
  add_parsed(verb, "-o,--output", "FILE", "Ends in .pftrace, .html, .svg, .png, .folded or .csv",
             [&](const std::string& text) {
               if (std::ranges::none_of(
                       kEndings, [&](const std::string& ending) { return text.ends_with(ending); }))
                 throw Error("'{}' ends in none of {}", text, join(kEndings, " "));
               options.output = text;
             })
      ->required();
  verb->add_flag("--idle", options.idle,
                 "For .folded: idle time in place of GPU time, as .idle.folded gives");
  return verb;
}

CLI::App* add_run(CLI::App& app, bool& trace_hsa) {
  CLI::App* verb = app.add_subcommand("run", "Run a command with the GPU adapters loaded into it");
  verb->add_flag("--hsa-trace,--hsa-core-trace,--hsa-amd-trace,--hip-compiler-trace,-s,--sys-trace",
                 trace_hsa, "Also trace ROCm's HSA calls, of which there are many");
  verb->add_flag(
          "--kernel-trace,--hip-trace,--hip-runtime-trace,--memory-copy-trace,--marker-trace,-r,--"
          "runtime-trace")
      ->description("Accepted as rocprofv3 takes them; perf's -e decides what is traced");
  verb->add_option_function<std::string>(
          "-o,--output-file,-d,--output-directory,-f,--output-format",
          [](const std::string& /*value*/) {
            tell("rocprofv3's output options have no effect: the events go to perf's recording");
          })
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast)
      ->group("");
  verb->footer(
      "Example:\n  perf record -e 'weave:*' -e 'amdgpu_pmu:*' -- perf weave run -- CMD [ARGS...]");
  return verb;
}

// Splits off the command of `run` or `stat`, which starts after "--" or at the first word that
// belongs to no option.
Words take_command(const CLI::App& app, Words& words) {
  if (words.empty() || (words[0] != "run" && words[0] != "stat")) return {};
  auto start = words.begin() + 1;
  while (start != words.end() && *start != "--" && start->starts_with('-')) {
    const CLI::Option* option = app.get_subcommand(words[0])->get_option_no_throw(*start++);
    if (option != nullptr && option->get_items_expected_min() > 0 && start != words.end()) ++start;
  }
  Words command(start + (start != words.end() && *start == "--" ? 1 : 0), words.end());
  words.erase(start, words.end());
  return command;
}

// `perf weave` runs us as its child and forwards no signal, so `kill` would leave us behind.
void end_with_perf() {
  const std::string parent = read_file(fmt::format("/proc/{}/cmdline", getppid())).value_or("");
  const size_t verb = parent.find(std::string_view("\0weave\0", 7));
  if (verb != std::string::npos && parent.find("perf") < verb) prctl(PR_SET_PDEATHSIG, SIGTERM);
}

void outlast_one_interrupt() {
  struct sigaction action {};
  action.sa_handler = [](int /*signal*/) {};
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  sigaction(SIGINT, &action, nullptr);
}

int parse_and_run(std::vector<std::string> words) {
  // These two take perf's arguments, which CLI11 cannot tell from a command.
  if (words.size() >= 2 && words[0] == "mem" && words[1] == "record") {
    end_with_perf();
    return mem_record({words.begin() + 2, words.end()});
  }

  if (!words.empty() && words[0] == "record") {
    end_with_perf();
    return record({words.begin() + 1, words.end()});
  }

  CLI::App app("GPU counters, kernels and API calls in stock perf's recordings.", "perf weave");
  app.set_version_flag("--version", "perf-weave " WEAVE_VERSION);
  app.require_subcommand(0, 1);
  ReadOptions read_options;
  ServeOptions serve_options;
  analysis::MemoryOptions memory_options;
  app.add_subcommand("record", "Record a job and its host: CPU, GPU, network, disk and memory");
  bool trace_hsa = false;
  const CLI::App* run_verb = add_run(app, trace_hsa);
  const CLI::App* serve_verb = add_serve(app, serve_options);
  ExportOptions export_options;
  analysis::ReportOptions& trace_options = export_options.of;
  Words diff;
  const CLI::App* report_verb = add_report(app, read_options, trace_options, diff);
  const CLI::App* export_verb = add_export(app, export_options);
  const CLI::App* mem_verb = add_mem(app, read_options, memory_options);
  const CLI::App* info_verb =
      add_reading_verb(app, "info", "Count a recording's events", read_options);

  ListOptions list_options;
  CLI::App* list_verb = app.add_subcommand("list", "Show what can be counted here");
  list_verb->add_option("PATTERN", list_options.patterns,
                        "[SOURCE/]NAME[@DEVICE] with globs, or a word to look for");
  list_verb->add_flag("--json", list_options.json, "Print JSON");

  StatOptions stat_options;
  const CLI::App* stat_verb = add_stat(app, stat_options);
  std::string root;
  CLI::App* doctor_verb =
      app.add_subcommand("doctor", "Say what works here, and the remedy for what does not");
  doctor_verb->add_flag("--json", read_options.json, "Print JSON");
  doctor_verb->add_option("--root", root, "Examine this copy of /sys, /proc and /dev")
      ->check(CLI::ExistingDirectory)
      ->type_name("DIR");

  const std::vector<std::string> command = take_command(app, words);
  try {
    std::ranges::reverse(words);  // As CLI11 wants them.
    app.parse(words);
    if (*run_verb && command.empty()) throw CLI::RequiredError("A command to run");
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    tell(fmt::format("{}. See --help.", error.what()));
    return kWrongUsage;
  }

  if (*run_verb || *serve_verb || *stat_verb) end_with_perf();
  if (*run_verb) return session::run(command, trace_hsa);
  if (*stat_verb) return stat(stat_options, command);
  if (*doctor_verb) return doctor(root, read_options.json);
  if (*serve_verb) return serve(serve_options);
  // Ctrl-C is for the perf at the other end of the pipe, whose last records are still to come.
  if ((read_options.input == "-" || trace_options.inputs.files == Words{"-"}) &&
      isatty(STDIN_FILENO) == 0)
    outlast_one_interrupt();
  if (*list_verb) return list(list_options);
  if (*mem_verb) return mem(read_options, memory_options);
  if (*report_verb) return report(read_options, trace_options, diff);
  if (*export_verb) return export_to(export_options);
  if (*info_verb) return info(read_options);
  fputs(app.help().c_str(), stderr);
  return kWrongUsage;
}

}  // namespace
}  // namespace weave::cli

int main(int argc, char** argv) {
  try {
    weave::Words words(argv + std::min(argc, 1), argv + argc);
    if (argc > 0 && std::string_view(argv[0]).ends_with("rocprofv3"))
      words.insert(words.begin(), "run");
    return weave::cli::parse_and_run(words);
  } catch (const std::bad_alloc&) {
    weave::tell("out of memory");
  } catch (const std::exception& error) {
    weave::tell(error.what());
  }
  return weave::cli::kFailure;
}
