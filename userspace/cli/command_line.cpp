#include "cli/command_line.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <climits>
#include <cstdio>
#include <utility>

#include "base/error.h"
#include "cli/print.h"

namespace weave::cli {

Option Option::value_name(const char* name) { return Option(option_->type_name(name)); }
Option Option::show_default() { return Option(option_->capture_default_str()); }
Option Option::hide() { return Option(option_->group("")); }

Option Option::comma_separated() { return Option(option_->delimiter(',')); }
Option Option::one_word_per_use() { return Option(option_->allow_extra_args(false)); }
Option Option::value_count(int count) { return Option(option_->expected(count)); }
Option Option::last_use_wins() {
  return Option(option_->multi_option_policy(CLI::MultiOptionPolicy::TakeLast));
}
Option Option::parse_each_use() { return Option(option_->trigger_on_parse()); }

Option Option::required() { return Option(option_->required()); }
Option Option::needs(Option other) { return Option(option_->needs(other.option_)); }
Option Option::excludes(Option other) { return Option(option_->excludes(other.option_)); }
Option Option::in_range(int min, int max) { return Option(option_->check(CLI::Range(min, max))); }
Option Option::not_negative() {
  // The empty description keeps the range out of the help.
  return Option(option_->check(CLI::Range(0, INT_MAX).description("")));
}
Option Option::one_of(const std::vector<std::string>& allowed) {
  return Option(option_->check(CLI::IsMember(allowed)));
}
Option Option::existing_directory() { return Option(option_->check(CLI::ExistingDirectory)); }

Option OptionList::add_flag(const char* names, bool& is_given, const char* help) {
  return Option(verb_->add_flag(names, is_given, help));
}
Option OptionList::add_ignored_flag(const char* names, const char* help) {
  return Option(verb_->add_flag(names)->description(help));
}

Option OptionList::add(const char* names, std::string& value, const char* help) {
  return Option(verb_->add_option(names, value, help));
}
Option OptionList::add(const char* names, unsigned& value, const char* help) {
  return Option(verb_->add_option(names, value, help));
}
Option OptionList::add(const char* names, size_t& value, const char* help) {
  return Option(verb_->add_option(names, value, help));
}
Option OptionList::add(const char* names, std::vector<std::string>& values, const char* help) {
  return Option(verb_->add_option(names, values, help));
}
Option OptionList::add(const char* names, std::vector<uint32_t>& values, const char* help) {
  return Option(verb_->add_option(names, values, help));
}

Option OptionList::add_parsed(const char* names,
                              const std::function<void(const std::string&)>& parse,
                              const char* help) {
  const auto parse_or_refuse = [names, parse](const std::string& text) {
    try {
      parse(text);
    } catch (const Error& error) {
      throw CLI::ValidationError(names, error.what());
    }
  };
  return Option(verb_->add_option_function<std::string>(names, parse_or_refuse, help));
}

void OptionList::add_last_word(const char* name, std::string& word, const char* help) {
  verb_->add_option(name, word, help)->type_name("");
  has_last_word_ = true;
}

void OptionList::set_footer(const char* text) { verb_->footer(text); }

struct CommandLine::Entry {
  std::unique_ptr<Verb> verb;
  OptionList options;
};

CommandLine::CommandLine(const char* program, const char* version, const char* summary)
    : app_(std::make_unique<CLI::App>(summary, program)) {
  app_->set_version_flag("--version", version);
  app_->require_subcommand(0, 1);
}

CommandLine::~CommandLine() = default;

void CommandLine::add_verb(const char* name, std::unique_ptr<Verb> verb, const char* summary) {
  OptionList options(app_->add_subcommand(name, summary));
  verb->declare_options(options);
  entries_.push_back({.verb = std::move(verb), .options = options});
}

void CommandLine::add_help_entry(const char* name, const char* summary) {
  app_->add_subcommand(name, summary);
}

// Moves the command from the end of `arguments`, which start with the verb, to the verb's variable.
// CLI11 never sees the command, as it would take an argument such as --help for its own.
void CommandLine::take_command(const OptionList& options, std::vector<std::string>& arguments) {
  auto next = arguments.begin() + 1;
  while (next != arguments.end() && *next != "--" && next->starts_with('-')) {
    const CLI::Option* option = options.verb_->get_option_no_throw(*next++);
    const bool takes_value = option != nullptr && option->get_items_expected_min() > 0;
    if (takes_value && next != arguments.end()) ++next;
  }
  const bool has_separator = next != arguments.end() && *next == "--";
  options.command_->assign(has_separator ? next + 1 : next, arguments.end());
  arguments.erase(next, arguments.end());
}

// Finds the last word that is no option, and puts it where CLI11 takes it for a positional
// argument. It is left alone if it is the only value of the option before it.
void CommandLine::mark_last_word(const OptionList& options, std::vector<std::string>& arguments) {
  const auto is_option = [](const std::string& word) {
    return word.size() > 1 && word[0] == '-' && word.find_first_of(" \n") == std::string::npos;
  };
  size_t last = arguments.size() - 1;
  while (last > 0 && is_option(arguments[last])) --last;
  if (last == 0) return;
  if (!is_option(arguments[1])) last = 1;  // It comes before all the options instead.
  const std::string& before = arguments[last - 1];
  const CLI::Option* option =
      is_option(before) ? options.verb_->get_option_no_throw(before) : nullptr;
  if (before == "--" || (option != nullptr && option->get_items_expected_min() > 0)) return;

  // The space keeps a word that starts with dashes, as a comment in SQL does, from being an option.
  std::rotate(&arguments[1], &arguments[last], &arguments[last] + 1);
  if (arguments[1].starts_with('-')) arguments[1].insert(0, " ");
}

int CommandLine::run(std::vector<std::string> arguments) {
  for (const Entry& entry : entries_) {
    const bool is_named = !arguments.empty() && arguments[0] == entry.options.verb_->get_name();
    if (is_named && entry.options.command_ != nullptr) take_command(entry.options, arguments);
    if (is_named && entry.options.has_last_word_) mark_last_word(entry.options, arguments);
  }

  try {
    std::ranges::reverse(arguments);  // CLI11 takes them from the back of the vector.
    app_->parse(arguments);
  } catch (const CLI::ParseError& error) {
    // --help and --version also end the parsing with an exception, whose exit code is 0.
    return error.get_exit_code() == 0 ? app_->exit(error) : wrong_usage(error.what());
  }

  for (const Entry& entry : entries_) {
    if (entry.options.verb_->parsed()) return entry.verb->run();
  }
  fputs(app_->help().c_str(), stderr);
  return kWrongUsage;
}

}  // namespace weave::cli
