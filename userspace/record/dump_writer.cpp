#include "record/dump_writer.h"

#include <utility>

#include "base/error.h"

namespace weave::record {

// The facts come last, because a container's perf map among them must replace the host's.
void write_dump_to(FileDestination& files, DumpContents contents) {
  files.begin(std::move(contents.description), {});
  contents.snapshot.write_records([&](std::string_view record) { files.add_record(record); });
  if (!contents.wakeups.empty()) files.add_wakeups(contents.wakeups);
  perfdata::SideChunks chunks;
  if (contents.symbols) symbols::save_symbols(std::move(*contents.symbols), contents.owner, chunks);
  chunks.append(contents.facts);
  files.add_facts(chunks);
  files.flush();
  if (!files.failure().empty()) throw Error("{}", files.failure());
  if (!files.limit_reached().empty()) throw Error("the disk is nearly full");
}

}  // namespace weave::record
