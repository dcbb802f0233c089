// `perf weave info` counts the events in a recording.
#include "analysis/info.h"

#include "cli/common_options.h"
#include "cli/perf_signals.h"
#include "cli/print.h"
#include "cli/verbs.h"
#include "report/json.h"
#include "report/text.h"
#include "report/text_table.h"

namespace weave::cli {
namespace {

class InfoVerb final : public Verb {
 public:
  void declare_options(OptionList& options) override {
    add_recording_option(options, input_);
    add_json_flag(options, json_);
  }

  int run() override {
    ignore_first_interrupt_if_piped(input_);
    const analysis::Info info = analysis::make_info(input_);
    print(
        json_ ? report::to_json(info) : report::to_text(info, {.width = report::terminal_width()}),
        info.warnings);
    return 0;
  }

 private:
  std::string input_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Verb> make_info_verb() { return std::make_unique<InfoVerb>(); }

}  // namespace weave::cli
