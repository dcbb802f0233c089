// Reads a recording's side file. side_format.h describes the format.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "perfdata/reader.h"
#include "perfdata/sample.h"
#include "perfdata/side_format.h"
#include "perfdata/side_paths.h"
#include "perfdata/tracepoints.h"

namespace weave::perfdata {

// The contents of a side file. A member is empty if the file has no chunk for it.
struct SideFile {
  SideFile();
  SideFile(SideFile&&) noexcept;
  SideFile& operator=(SideFile&&) noexcept;
  ~SideFile();

  // Calls visit(wakeup) for each OutsideWakeup.
  template <class Visit>
  void for_each_wakeup(Visit visit) const {
    for (const Bytes chunk : wakeup_chunks) {
      for (Cursor in(chunk); in.rest().size() >= sizeof(OutsideWakeup);)
        visit(in.read<OutsideWakeup>());
    }
  }

  // Calls visit(format_id, sample) for each record. The id is a key of `record_formats`, and the
  // sample has only its pid, tid and raw data filled in.
  template <class Visit>
  void for_each_record(Visit visit) const {
    Sample sample;
    for (const Bytes chunk : record_chunks) {
      Cursor in(chunk);
      sample.pid = in.u32();
      while (!in.rest().empty()) {
        const auto header = in.read<SideRecordHeader>();
        sample.tid = header.tid;
        // A size that is too small wraps around, which the cursor refuses like one that is too big.
        sample.raw = in.take(header.size - uint64_t{sizeof header});
        if (in.ok()) visit(header.format_id, sample);
      }
    }
  }

  RecordedHost host;
  SavedMemoryMap memory_map;
  std::optional<ClockSnapshot> clocks;
  std::optional<uint32_t> rank;
  std::optional<DumpWindow> dump_window;
  std::optional<JobEnd> job_end;
  std::vector<Absence> absent;
  std::vector<CountedGpu> counted_gpus;
  std::vector<UnfinishedWork> unfinished_work;
  std::map<uint64_t, Tracepoint> formats;         // The tracepoints that perf recorded, by id.
  std::map<uint64_t, Tracepoint> record_formats;  // The kinds of record in this file, by id.

  // The members below point into `mapping`, so that large chunks are not copied.
  Mapping mapping;
  std::string_view kernel_symbols;                       // In the form of /proc/kallsyms.
  std::map<uint32_t, std::string_view> perf_maps;        // By pid.
  std::map<std::string, std::string_view> binaries;      // By build id, or "[vdso]".
  std::map<std::string, std::string_view> functions;     // By MappedFile::key().
  std::map<std::string, std::string_view> source_lines;  // Likewise.
  std::vector<Bytes> record_chunks;
  std::vector<Bytes> wakeup_chunks;
};

// Reads the side file at `path` for the recording that `reader` has open. Returns nothing if there
// is no such file. If the file is damaged, or belongs to another recording, it also warns.
std::optional<SideFile> read_side_file(const Reader& reader, const std::string& path,
                                       Warnings& warnings);

// Reads the recording's own side file, and returns an empty one if there is none. A perf that is
// killed never writes the host and the tracepoints' names, so this adds them to reader.meta().
SideFile take_side_file(Reader& reader, Warnings& warnings);

}  // namespace weave::perfdata
