// `perf weave mem` says which kinds of memory the samples of a recording touched.
#include <algorithm>
#include <iterator>
#include <string_view>

#include "base/strings.h"
#include "base/time_window.h"
#include "cli/common_options.h"
#include "cli/perf_signals.h"
#include "cli/print.h"
#include "cli/verbs.h"
#include "memory/memory_report.h"
#include "report/json.h"
#include "report/mem_text.h"
#include "report/text_table.h"

namespace weave::cli {
namespace {

std::vector<memory::MemoryKey> parse_sort_keys(std::string_view text) {
  const auto& names = memory::kMemoryKeyNames;
  std::vector<memory::MemoryKey> keys;
  while (!text.empty()) {
    const std::string_view key = take_until(text, ',');
    if (key == "type") continue;  // The rows are always split by type.
    const auto* name = std::ranges::find(names, key == "sym" ? "symbol" : key);
    if (name == std::end(names))
      throw Error("'{}' is not one of type, comm, pid, dso, symbol and node", key);
    keys.push_back(static_cast<memory::MemoryKey>(name - names));
  }
  return keys;
}

class MemVerb final : public Verb {
 public:
  void declare_options(OptionList& options) override {
    const auto set_keys = [this](const std::string& text) { memory_.keys = parse_sort_keys(text); };
    const auto set_time = [this](const std::string& text) { memory_.window = TimeWindow(text); };
    const auto set_interval = [this](const std::string& text) {
      memory_.interval = parse_interval(text);
    };

    add_recording_option(options, input_);
    add_json_flag(options, json_);
    options.add("--iomem", memory_.iomem, "The recorded machine's /proc/iomem").value_name("FILE");
    const Option tree = options.add_flag("--tree", memory_.tree, "Show the map's nested ranges");
    options.add_parsed("-s,--sort", set_keys, "Split each type by comm, pid, dso, symbol or node")
        .value_name("KEYS")
        .excludes(tree);
    options
        .add_parsed("--time", set_time,
                    "Only these samples: seconds as perf prints them, +seconds or percentages")
        .value_name("START,END");
    options.add_parsed("-I,--interval", set_interval, "Rows for each interval, such as 250ms or 2s")
        .value_name("TIME")
        .excludes(tree);
    // `perf script report mem-phys-addr` runs this verb, and users of `perf script` often add -f.
    options.add_ignored_flag("-f,--force", "").hide();
    options.set_footer(
        "To record:\n"
        "  perf weave mem record [PERF RECORD OPTIONS] [--] CMD [ARGS...]");
  }

  int run() override {
    ignore_first_interrupt_if_piped(input_);
    const memory::MemoryReport result = memory::make_memory_report(input_, memory_);
    print(json_ ? report::to_json(result) : report::to_text(result, report::terminal_width()),
          result.warnings);
    return 0;
  }

 private:
  std::string input_;
  bool json_ = false;
  memory::MemoryOptions memory_;
};

}  // namespace

std::unique_ptr<Verb> make_mem_verb() { return std::make_unique<MemVerb>(); }

}  // namespace weave::cli
