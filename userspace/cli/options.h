// How a verb declares its options. These classes only forward to CLI11, which does the parsing and
// writes the help. CLI11 is slow to compile, so they are defined in command_line.cpp, the one file
// that includes it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace CLI {
class App;
class Option;
}  // namespace CLI

namespace weave::cli {

// A handle to an option that has been declared. Each function returns the handle, for chaining.
class Option {
 public:
  explicit Option(CLI::Option* option) : option_(option) {}

  // These change only the help.
  Option value_name(const char* name);
  Option show_default();
  Option hide();

  // These say how the values are written. Without them, a list takes all words up to the next
  // option.
  Option comma_separated();
  Option one_word_per_use();
  Option value_count(int count);
  Option last_use_wins();
  Option parse_each_use();

  // These make it wrong usage to break their rule.
  Option required();
  Option needs(Option other);
  Option excludes(Option other);
  Option in_range(int min, int max);
  Option not_negative();
  Option one_of(const std::vector<std::string>& allowed);
  Option existing_directory();

 private:
  CLI::Option* option_;
};

// The options of one verb, which the help shows in the order in which they are added.
//
// `names` lists an option's spellings, such as "-i,--input". A name without a dash is a positional
// argument. A variable keeps its value unless its option is given, so that value is the default.
class OptionList {
 public:
  explicit OptionList(CLI::App* verb) : verb_(verb) {}

  Option add_flag(const char* names, bool& is_given, const char* help);
  // Adds a flag that is accepted and has no effect.
  Option add_ignored_flag(const char* names, const char* help);

  Option add(const char* names, std::string& value, const char* help);
  Option add(const char* names, unsigned& value, const char* help);
  Option add(const char* names, size_t& value, const char* help);
  Option add(const char* names, std::vector<std::string>& values, const char* help);
  Option add(const char* names, std::vector<uint32_t>& values, const char* help);

  // Adds an option whose value is given to `parse`. An Error that it throws counts as wrong usage.
  Option add_parsed(const char* names, const std::function<void(const std::string&)>& parse,
                    const char* help);

  // Lets a command follow the options. It starts after "--", or at the first word that belongs to
  // no option, and its own arguments are never taken for ours.
  void add_command(std::vector<std::string>& command) { command_ = &command; }

  // Adds a positional argument that may follow a list, such as that of -i, which would otherwise
  // take it for one more value.
  void add_last_word(const char* name, std::string& word, const char* help);

  // Sets the text that ends the verb's help.
  void set_footer(const char* text);

 private:
  friend class CommandLine;

  CLI::App* verb_;
  std::vector<std::string>* command_ = nullptr;
  bool has_last_word_ = false;
};

}  // namespace weave::cli
