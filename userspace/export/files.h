// The function that writes each format of `perf weave export`. The table in formats.cpp chooses
// between them. The caller commits the file.
#pragma once

#include <cstdint>

#include "analysis/analyses.h"
#include "analysis/flames.h"
#include "base/new_file.h"

namespace weave::exporters {

void write_perfetto(analysis::Analyses& analyses, NewFile& file);
// The page repeats the options in the commands that it offers.
void write_html(analysis::Analyses& analyses, const analysis::ReportOptions& options,
                NewFile& file);
void write_svg(analysis::Analyses& analyses, NewFile& file);
void write_png(analysis::Analyses& analyses, NewFile& file);
// Returns the number of rows, not counting the header.
uint64_t write_csv(analysis::Analyses& analyses, NewFile& file);
void write_sqlite(analysis::Analyses& analyses, NewFile& file);
void write_folded(const analysis::Flame& flame, NewFile& file);

}  // namespace weave::exporters
