// Writes one of a flight recorder's dumps as an ordinary recording.
#pragma once

#include <optional>
#include <vector>

#include "flight/snapshot.h"
#include "record/file_destination.h"
#include "symbols/saved_symbols.h"

namespace weave::record {

// It shares nothing that changes with the recorder, so any thread may write it.
struct DumpContents {
  perfdata::FileDescription description;
  flight::Snapshot snapshot;
  std::vector<perfdata::OutsideWakeup> wakeups;
  perfdata::SideChunks facts;
  std::optional<symbols::NeededSymbols> symbols;
  uid_t owner;
};

// Writes all but what FileDestination::finish() does. Throws Error if not all of it was written.
void write_dump_to(FileDestination& files, DumpContents contents);

}  // namespace weave::record
