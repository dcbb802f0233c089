// The options that more than one verb has.
#pragma once

#include <string>
#include <vector>

#include "cli/options.h"

namespace weave::analysis {
struct Libraries;
struct ReportOptions;
}  // namespace weave::analysis

namespace weave::cli {

void add_json_flag(OptionList& options, bool& json);

// Adds -i for the verbs that read a single recording, and sets `input` to its default.
void add_recording_option(OptionList& options, std::string& input);

// Adds the options that say which code is not the user's own.
void add_library_options(OptionList& options, analysis::Libraries& libraries);

// Adds the options with which `report`, `query` and `export` choose their inputs and filter them,
// and sets the default input. Returns the option -i.
Option add_trace_options(OptionList& options, analysis::ReportOptions& trace);

// Adds the options with which `serve` and `stat` ask for more counters.
void add_counter_options(OptionList& options, std::vector<std::string>& events,
                         std::vector<std::string>& gpu_metrics);

}  // namespace weave::cli
