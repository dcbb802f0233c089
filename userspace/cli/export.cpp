// `perf weave export` writes a recording in another format. export/formats.cpp lists the formats.
#include <cstdlib>
#include <filesystem>
#include <system_error>

#include "analysis/report.h"
#include "base/strings.h"
#include "base/text.h"
#include "cli/common_options.h"
#include "cli/perf_signals.h"
#include "cli/print.h"
#include "cli/verbs.h"
#include "counters/sources/plugins.h"
#include "export/formats.h"

namespace weave::cli {
namespace {

std::string output_help() {
  std::vector<std::string> endings = exporters::format_endings();
  const std::string last = endings.back();
  endings.pop_back();
  return fmt::format("Ends in {} or {}", join(endings, ", "), last);
}

// The bundle brings a font, since the machine may have none, and says in this file where it is.
void use_bundled_font() {
  if (!std::filesystem::exists("/proc/self/exe")) return;  // Only this tells where we are.
  const std::string configuration = sources::plugin_path("fonts/fonts.conf");
  if (std::filesystem::exists(configuration)) setenv("FONTCONFIG_FILE", configuration.c_str(), 1);
}

class ExportVerb final : public Verb {
 public:
  void declare_options(OptionList& options) override {
    const auto set_output = [this](const std::string& path) {
      exporters::check_ending(path);
      output_ = path;
    };
    add_trace_options(options, trace_);
    options.add_parsed("-o,--output", set_output, output_help().c_str())
        .value_name("FILE")
        .required();
    options.add_flag("--idle", idle_,
                     "For .folded: idle time in place of GPU time, as .idle.folded gives");
  }

  int run() override {
    if (trace_.inputs.files.size() == 1) ignore_first_interrupt_if_piped(trace_.inputs.files[0]);
    refuse_to_replace_an_input();
    use_bundled_font();
    const Warnings warnings = exporters::export_file(trace_, output_, idle_);
    const double megabytes = static_cast<double>(std::filesystem::file_size(output_)) / 1e6;
    print("", warnings);
    print_message(fmt::format("wrote {} ({:.1f} MB)", output_, megabytes));
    return 0;
  }

 private:
  // rocprofv3's traces can be .csv files, so an input may well have the ending of an output.
  void refuse_to_replace_an_input() const {
    for (const std::string& input : trace_.inputs.files) {
      std::error_code ignored;
      if (std::filesystem::equivalent(input, output_, ignored))
        throw Error("{} is the input, and is not replaced", input);
    }
  }

  analysis::ReportOptions trace_;
  std::string output_;
  bool idle_ = false;
};

}  // namespace

std::unique_ptr<Verb> make_export_verb() { return std::make_unique<ExportVerb>(); }

}  // namespace weave::cli
