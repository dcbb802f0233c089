#include "cli/record_flags.h"

#include <algorithm>
#include <optional>
#include <string_view>
#include <utility>

#include "base/strings.h"
#include "config/spelling.h"
#include "record/perf_options.h"
#include "record/perf_program.h"

namespace weave::cli {
namespace {

using config::SettingType;
using config::UsageError;

struct NamedFlag {
  char letter = 0;
  std::string_view name;
  std::string_view value_name = {};
  std::string_view path = {};  // The setting that the flag sets, if it has one.
  std::string_view help;
};

constexpr NamedFlag kNamedFlags[] = {
    {.letter = 'o',
     .name = "output",
     .value_name = "FILE",
     .path = "output",
     .help = "The recording (perf.data); %h is the host and %r the rank"},
    {.letter = 'c',
     .name = "config",
     .value_name = "FILE",
     .help = "A .pbtxt file, or a .cfg of rocprofiler-systems"},
    {.letter = 'p',
     .name = "pid",
     .value_name = "PID,...",
     .help = "Attach to running processes and their children"},
    {.name = "delay",
     .value_name = "TIME",
     .path = "delay_s",
     .help = "Start recording after this, such as 30s or 500ms"},
    {.name = "duration",
     .value_name = "TIME",
     .path = "duration_s",
     .help = "End the recording after this; CMD runs on"},
    {.name = "max-size",
     .value_name = "SIZE",
     .path = "max_size_bytes",
     .help = "End the recording at this size, such as 2G"},
    {.name = "paused",
     .path = "paused",
     .help = "Wait for SIGUSR1 or weave_start(); SIGUSR2 pauses"},
    {.name = "last",
     .value_name = "TIME",
     .path = "last_s",
     .help = "Keep only this much, in memory; SIGUSR2 then dumps it"},
    {.name = "on-stall",
     .value_name = "TIME",
     .path = "on_stall_s",
     .help = "Dump when a GPU gets or finishes no work for this long"},
    {.name = "on-slow-step",
     .value_name = "FACTOR",
     .path = "on_slow_step",
     .help = "Dump when a step takes this many times the median"},
    {.name = "step",
     .value_name = "NAME",
     .path = "step",
     .help = "The range or mark that begins each such step"},
    {.name = "max-dumps",
     .value_name = "N",
     .path = "max_dumps",
     .help = "The most dumps that triggers and the job may cause (10)"},
    {.name = "transport",
     .value_name = "NAME",
     .path = "tracing.transport",
     .help = "auto, shm, module, user_events, uprobes or side"},
    {.letter = 'F',
     .name = "freq",
     .value_name = "HZ",
     .path = "cpu.sampling_frequency_hz",
     .help = "CPU samples a second (249)"},
    {.name = "call-graph",
     .value_name = "MODE",
     .path = "tracing.call_graph",
     .help = "auto (whole stacks), dwarf[,BYTES], fp, lbr or none"},
    {.name = "rate",
     .value_name = "HZ",
     .path = "sampling_frequency_hz",
     .help = "Readings a second of every source (100)"},
    {.name = "counter",
     .value_name = "PATTERN",
     .path = "counters",
     .help = "Keep only these of their source; see 'perf weave list'"},
    {.name = "user",
     .value_name = "NAME",
     .path = "user",
     .help = "Run CMD as this user (whoever called sudo)"},
    {.name = "dry-run", .help = "Print the perf command, and run nothing"},
    {.letter = 'h', .name = "help", .help = "Print this"},
};

// We cannot pass these options on to perf. They would take its control pipe from us, change what it
// writes and where, or attach to single threads.
constexpr std::string_view kRefusedPerfOptions[] = {"control",
                                                    "switch-output",
                                                    "switch-output-event",
                                                    "threads",
                                                    "timestamp-filename",
                                                    "kcore",
                                                    "tid",
                                                    "t"};

// We act on these short options ourselves, so perf must not get one inside a cluster such as -aF99.
constexpr std::string_view kInterceptedLetters = "FocpD";

// The list of settings in the help starts a new line beyond this column.
constexpr size_t kHelpWidth = 92;

// A setting's flag is its path, with dashes in place of underscores.
std::string flag_name_of(std::string path) {
  std::ranges::replace(path, '_', '-');
  return path;
}

std::string path_of(std::string flag_name) {
  std::ranges::replace(flag_name, '-', '_');
  return flag_name;
}

// One argument of the form "--name=value", "--name", "-nvalue" or "-n".
struct Flag {
  explicit Flag(const std::string& argument) : text(argument), is_long(text.starts_with("--")) {
    if (is_long) {
      const size_t equals = text.find('=');
      name = text.substr(0, equals).substr(2);
      if (equals != std::string::npos) attached_value = text.substr(equals + 1);
    } else {
      name = text.substr(1, 1);
      if (text.size() > 2) attached_value = text.substr(2);
    }
  }

  const std::string& text;
  bool is_long;
  std::string name;
  std::optional<std::string> attached_value;
};

const NamedFlag* find_named_flag(const Flag& flag) {
  for (const NamedFlag& named : kNamedFlags) {
    if (flag.is_long ? named.name == flag.name : named.letter == flag.name[0]) return &named;
  }
  return nullptr;
}

// Left to itself, perf would answer an unknown option with its whole help. It takes any start of an
// option's name, and "no-" before it.
void check_perf_knows(const Flag& flag) {
  const std::vector<std::string>& perf_options = record::chosen_perf().options;
  const auto is_meant = [&](const std::string& option) {
    return option.starts_with(flag.name) || ("no-" + option).starts_with(flag.name) ||
           option == "no-" + flag.name;
  };
  if (perf_options.empty() || std::ranges::any_of(perf_options, is_meant)) return;
  std::vector<std::string> names;
  for (const NamedFlag& named : kNamedFlags) names.emplace_back(named.name);
  for (const std::string& path : config::all_paths()) names.push_back(flag_name_of(path));
  names.insert(names.end(), perf_options.begin(), perf_options.end());
  throw UsageError("there is no flag --{}. Did you mean --{}?", flag.name,
                   config::nearest(flag.name, names).name);
}

class Parser {
 public:
  explicit Parser(const std::vector<std::string>& arguments)
      : next_(arguments.begin()), end_(arguments.end()) {}

  // The command starts after "--", or at the first word that is neither a flag nor a flag's value.
  RecordFlags parse() {
    while (next_ != end_ && next_->size() > 1 && next_->starts_with('-')) {
      const std::string& argument = *next_++;
      if (argument == "--") break;
      const Flag flag(argument);
      if (const NamedFlag* named = find_named_flag(flag)) {
        take_named_flag(flag, *named);
      } else if (!take_setting(flag, path_of(flag.name))) {
        take_perf_option(flag);
      }
    }
    result_.command.assign(next_, end_);
    return std::move(result_);
  }

 private:
  std::string take_value(const Flag& flag) {
    if (flag.attached_value) return *flag.attached_value;
    if (next_ == end_) throw UsageError("{} needs a value", flag.text);
    return *next_++;
  }

  void assign(const Flag& origin, std::string_view path, std::string_view value) {
    result_.settings.push_back({.path = std::string(path),
                                .value = std::string(value),
                                .origin = (origin.is_long ? "--" : "-") + origin.name});
  }

  void take_named_flag(const Flag& flag, const NamedFlag& named) {
    if (named.name == "help") {
      result_.help = true;
    } else if (named.name == "dry-run") {
      result_.dry_run = true;
    } else if (named.name == "config") {
      result_.config_file = take_value(flag);
    } else if (named.name == "pid") {
      add_pids(take_value(flag));
    } else if (named.name == "call-graph") {
      // As in perf, the value is MODE[,BYTES].
      const std::string value = take_value(flag);
      std::string_view rest = value;
      assign(flag, named.path, take_until(rest, ','));
      if (!rest.empty()) assign(flag, "tracing.stack_bytes", rest);
    } else {
      take_setting(flag, std::string(named.path));
    }
  }

  // Newlines separate pids too, so that -p "$(pgrep NAME)" works.
  void add_pids(const std::string& list) {
    for (const std::string& text : split(list, ", \n")) {
      const int32_t pid = to_number<int32_t>(text).value_or(0);
      if (pid <= 0) throw UsageError("-p: '{}' is not a pid", text);
      result_.pids.push_back(static_cast<uint32_t>(pid));
    }
    if (result_.pids.empty()) throw UsageError("-p needs a pid");
  }

  // Takes --PATH for any setting, --no-PATH for a boolean one, and --no-SECTION for a section's
  // `enabled`. Returns false if the flag is none of those.
  bool take_setting(const Flag& flag, const std::string& path) {
    if (const SettingType type = config::type_of(path); type != SettingType::kUnknown) {
      // A boolean never takes the next word, which may be the command.
      const bool is_boolean = type == SettingType::kBoolean;
      assign(flag, path, is_boolean ? flag.attached_value.value_or("on") : take_value(flag));
      return true;
    }
    constexpr std::string_view kNegation = "no_";
    if (!path.starts_with(kNegation)) return false;
    const std::string negated = path.substr(kNegation.size());
    for (const std::string& candidate : {negated, negated + ".enabled"}) {
      if (config::type_of(candidate) != SettingType::kBoolean) continue;
      assign(flag, candidate, "off");
      return true;
    }
    return false;
  }

  void take_perf_option(const Flag& flag) {
    // None of perf's options has a dot in its name, so such a flag is a misspelt setting.
    if (flag.is_long && flag.name.find('.') != std::string::npos) {
      throw UsageError("there is no flag --{}. Did you mean --{}?", flag.name,
                       flag_name_of(config::nearest(path_of(flag.name), config::all_paths()).name));
    }
    if (std::ranges::count(kRefusedPerfOptions, flag.name) != 0) {
      throw UsageError("perf's {} cannot be used here; use 'perf record -- perf weave run -- CMD'",
                       flag.text);
    }
    if (flag.is_long) check_perf_knows(flag);
    if (flag.name == "D") {
      take_perf_delay(flag);
    } else if (flag.text != "-g") {  // We record call chains anyway.
      pass_to_perf(flag);
    }
  }

  // perf's -D gives a delay in milliseconds, or -1 to start paused. It becomes our own setting, so
  // that it holds back our sources too.
  void take_perf_delay(const Flag& flag) {
    const std::string milliseconds = take_value(flag);
    if (milliseconds == "-1") {
      assign(flag, "paused", "on");
    } else {
      assign(flag, "delay_s", milliseconds + "ms");
    }
  }

  void pass_to_perf(const Flag& flag) {
    const record::PerfOption option = record::split_perf_option(flag.text);
    if (option.name.size() == 1 && kInterceptedLetters.find(option.name) != std::string_view::npos)
      throw UsageError("write the -{} in {} as a word of its own", option.name, flag.text);
    assign(flag, "perf_arguments", flag.text);
    const bool value_is_next_word = !option.name.empty() && !option.value;
    if (value_is_next_word && next_ != end_) assign(flag, "perf_arguments", *next_++);
  }

  std::vector<std::string>::const_iterator next_, end_;
  RecordFlags result_;
};

}  // namespace

RecordFlags parse_record_flags(const std::vector<std::string>& arguments) {
  return Parser(arguments).parse();
}

std::string record_help() {
  std::string text =
      "Record a job and its host: CPU, GPU, network, disk and memory\n"
      "Usage: perf weave record [OPTIONS] [PERF RECORD OPTIONS] [-- CMD [ARGS...]]\n\n"
      "With neither CMD nor -p, it records the whole machine until Ctrl-C.\n\nOptions:\n";
  for (const NamedFlag& flag : kNamedFlags) {
    const std::string letter = flag.letter != 0 ? fmt::format("-{},", flag.letter) : "";
    const std::string usage = fmt::format("{}--{} {}", letter, flag.name, flag.value_name);
    text += fmt::format("  {:<26}{}\n", usage, flag.help);
  }
  text += "\nEach setting of the configuration is a flag too. --no-SECTION turns a section off.\n";
  std::string line = " ";
  for (const std::string& path : config::all_paths()) {
    if (line.size() + path.size() > kHelpWidth) text += std::exchange(line, " ") + "\n";
    line += " --" + flag_name_of(path);
  }
  return text + line + "\n";
}

}  // namespace weave::cli
