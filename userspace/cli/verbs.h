// The verbs of `perf weave`. Each has a file of its own, with its options, and main.cpp lists them.
#pragma once

#include <memory>
#include <string>
#include <vector>

namespace weave::cli {

class OptionList;

// The exit statuses other than 0. A verb that runs a command returns the command's status instead.
inline constexpr int kFailure = 1;
inline constexpr int kWrongUsage = 2;

class Verb {
 public:
  virtual ~Verb() = default;

  // Binds each option to a member of the verb. This is called for every verb, chosen or not.
  virtual void declare_options(OptionList& options) = 0;

  // Runs once the options have been stored, and returns the exit status. If it throws, main()
  // prints the message and exits with kFailure.
  virtual int run() = 0;
};

std::unique_ptr<Verb> make_doctor_verb();
std::unique_ptr<Verb> make_export_verb();
std::unique_ptr<Verb> make_info_verb();
std::unique_ptr<Verb> make_list_verb();
std::unique_ptr<Verb> make_mem_verb();
std::unique_ptr<Verb> make_query_verb();
std::unique_ptr<Verb> make_report_verb();
std::unique_ptr<Verb> make_run_verb();
std::unique_ptr<Verb> make_serve_verb();
std::unique_ptr<Verb> make_stat_verb();
std::unique_ptr<Verb> make_top_verb();

// These two pass options on to `perf record`. A general parser cannot tell where perf's options end
// and the command begins, so each reads its own arguments. Both return the exit status.
int run_record(const std::vector<std::string>& arguments);
int run_mem_record(const std::vector<std::string>& arguments);

}  // namespace weave::cli
