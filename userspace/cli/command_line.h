// Parses the command line for a set of verbs, and runs the verb that it names.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cli/options.h"
#include "cli/verbs.h"

namespace weave::cli {

class CommandLine {
 public:
  CommandLine(const char* program, const char* version, const char* summary);
  ~CommandLine();

  // The help shows the verbs in the order in which they are added.
  void add_verb(const char* name, std::unique_ptr<Verb> verb, const char* summary);
  // Shows a verb in the help, which the caller runs itself.
  void add_help_entry(const char* name, const char* summary);

  // Returns the exit status. It also answers --help and --version, and reports wrong usage.
  int run(std::vector<std::string> arguments);

 private:
  struct Entry;

  static void take_command(const OptionList& options, std::vector<std::string>& arguments);
  static void mark_last_word(const OptionList& options, std::vector<std::string>& arguments);

  std::unique_ptr<CLI::App> app_;
  std::vector<Entry> entries_;
};

}  // namespace weave::cli
