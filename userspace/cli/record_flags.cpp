#include "cli/record_flags.h"

#include "session/perf_options.h"

namespace weave::cli {
namespace {

using config::Shape;
using config::UsageError;

struct Flag {
  char letter;
  std::string_view name, value, path, help;
};

constexpr Flag kFlags[] = {
    {'o', "output", "FILE", "output", "The recording (perf.data); %h is the host and %r the rank"},
    {'c', "config", "FILE", "", "A .pbtxt file, or a .cfg of rocprofiler-systems"},
    {'p', "pid", "PID,...", "", "Attach to running processes and their children"},
    {0, "delay", "TIME", "delay_s", "Start recording after this, such as 30s or 500ms"},
    {0, "duration", "TIME", "duration_s", "End the recording after this; CMD runs on"},
    {0, "max-size", "SIZE", "max_size_bytes", "End the recording at this size, such as 2G"},
    {0, "paused", "", "paused", "Wait for SIGUSR1 or weave_start(); SIGUSR2 pauses"},
    {0, "transport", "NAME", "tracing.transport", "auto, module, user_events, uprobes or side"},
    {'F', "freq", "HZ", "cpu.sampling_frequency_hz", "CPU samples a second (249)"},
    {0, "call-graph", "MODE", "tracing.call_graph", "dwarf[,BYTES] (dwarf,4096), fp, lbr or none"},
    {0, "rate", "HZ", "sampling_frequency_hz", "Readings a second of every source (100)"},
    {0, "counter", "PATTERN", "counters", "Keep only these of their source; see 'perf weave list'"},
    {0, "user", "NAME", "user", "Run CMD as this user (whoever called sudo)"},
    {0, "dry-run", "", "", "Print the perf command, and run nothing"},
    {'h', "help", "", "", "Print this"},
};

// They would take the output file or the control pipe from us.
constexpr std::string_view kRefused[] = {"control",
                                         "switch-output",
                                         "switch-output-event",
                                         "threads",
                                         "timestamp-filename",
                                         "kcore",
                                         "tid",
                                         "t"};

std::string with(std::string text, char from, char to) {
  std::ranges::replace(text, from, to);
  return text;
}

// "--name=value", "--name", "-nvalue" or "-n".
struct Word {
  explicit Word(const std::string& text) : is_long(text.starts_with("--")) {
    const size_t end = is_long ? std::min(text.size(), text.find('=')) : 2;
    name = text.substr(is_long ? 2 : 1, end - (is_long ? 2 : 1));
    if (end < text.size()) value = text.substr(end + (is_long ? 1 : 0));
  }

  bool is_long;
  std::string name;
  std::optional<std::string> value;
};

}  // namespace

RecordFlags::RecordFlags(const Words& arguments) {
  size_t at = 0;
  for (; at < arguments.size() && arguments[at].size() > 1 && arguments[at][0] == '-'; ++at) {
    const std::string& text = arguments[at];
    if (text == "--") {
      ++at;
      break;
    }
    const Word word(text);
    const auto value = [&] {
      if (!word.value && at + 1 == arguments.size()) throw UsageError("{} needs a value", text);
      return word.value ? *word.value : arguments[++at];
    };
    const auto set = [&](const std::string& path, const std::string& to) {
      settings.push_back({path, to, (word.is_long ? "--" : "-") + word.name});
    };
    const auto* flag = std::ranges::find_if(kFlags, [&](const Flag& known) {
      return word.is_long ? known.name == word.name : known.letter == word.name[0];
    });
    const std::string_view name = flag != std::end(kFlags) ? flag->name : "";
    const std::string path = name.empty() ? with(word.name, '-', '_') : std::string(flag->path);
    const std::string negated = path.starts_with("no_") ? path.substr(3) : "";

    if (name == "help" || name == "dry-run") {
      (name == "help" ? help : dry_run) = true;
    } else if (name == "config") {
      config = value();
    } else if (name == "pid") {
      for (const std::string& pid : split(value(), ", \n")) {
        if (to_number<int32_t>(pid).value_or(0) <= 0)
          throw UsageError("-p: '{}' is not a pid", pid);
        pids.push_back(to_number<uint32_t>(pid).value_or(0));
      }
      if (pids.empty()) throw UsageError("-p needs a pid");
    } else if (name == "call-graph") {
      const std::string mode = value();
      std::string_view size = mode;
      set(path, std::string(take_until(size, ',')));
      if (!size.empty()) set("tracing.stack_bytes", std::string(size));
    } else if (config::shape_of(path) != Shape::kUnknown) {
      set(path, config::shape_of(path) == Shape::kSwitch ? word.value.value_or("on") : value());
    } else if (config::shape_of(negated) == Shape::kSwitch) {
      set(negated, "off");
    } else if (config::shape_of(negated + ".enabled") == Shape::kSwitch) {
      set(negated + ".enabled", "off");
    } else if (word.is_long && word.name.find('.') != std::string::npos) {
      throw UsageError("there is no flag --{}. Did you mean --{}?", word.name,
                       with(config::nearest(path, config::all_paths()).first, '_', '-'));
    } else if (std::ranges::count(kRefused, word.name) != 0) {
      throw UsageError("perf's {} cannot be used here; use 'perf record -- perf weave run -- CMD'",
                       text);
    } else if (word.name == "D") {
      const std::string milliseconds = value();
      milliseconds == "-1" ? set("paused", "on") : set("delay_s", milliseconds + "ms");
    } else if (text != "-g") {  // Call chains are on already.
      const session::PerfOption option = session::split_perf_option(text);
      if (option.name.size() == 1 &&
          std::string_view("FocpD").find(option.name) != std::string_view::npos)
        throw UsageError("write the -{} in {} as a word of its own", option.name, text);
      set("perf_arguments", text);
      if (!option.name.empty() && !option.value && at + 1 < arguments.size())
        set("perf_arguments", arguments[++at]);
    }
  }
  command.assign(arguments.begin() + static_cast<ptrdiff_t>(at), arguments.end());
}

std::string record_help() {
  std::string text =
      "Record a job and its host: CPU, GPU, network, disk and memory\n"
      "Usage: perf weave record [OPTIONS] [PERF RECORD OPTIONS] [-- CMD [ARGS...]]\n\n"
      "With neither CMD nor -p, it records the whole machine until Ctrl-C.\n\nOptions:\n";
  for (const Flag& flag : kFlags) {
    const std::string brief = flag.letter != 0 ? fmt::format("-{},", flag.letter) : "";
    text += fmt::format("  {:<26}{}\n", fmt::format("{}--{} {}", brief, flag.name, flag.value),
                        flag.help);
  }
  text += "\nEach setting of the configuration is a flag too. --no-SECTION turns a section off.\n";
  std::string line = " ";
  for (const std::string& path : config::all_paths()) {
    if (line.size() + path.size() > 92) text += std::exchange(line, " ") + "\n";
    line += " --" + with(path, '_', '-');
  }
  return text + line + "\n";
}

}  // namespace weave::cli
