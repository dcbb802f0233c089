// The formats of `perf weave export`.
#pragma once

#include "analysis/analyses.h"
#include "analysis/flames.h"
#include "base/new_file.h"

namespace weave::output {

void write_perfetto(analysis::Analyses& from, NewFile& to);
void write_html(analysis::Analyses& from, NewFile& to);
void write_svg(analysis::Analyses& from, NewFile& to);
void write_png(analysis::Analyses& from, NewFile& to);
// Returns the number of rows.
uint64_t write_csv(analysis::Analyses& from, NewFile& to);
void write_folded(const analysis::Flame& flame, NewFile& to);

}  // namespace weave::output
