// FILE.weave: what a report needs of the recorded machine, and perf does not save.
#pragma once

#include <optional>
#include <set>

#include "base/side_format.h"
#include "perfdata/reader.h"
#include "perfdata/sample.h"
#include "perfdata/tracepoints.h"

namespace weave::perfdata {

struct Absence {
  std::string stream;
  std::string cause;
};

struct SideFile {
  std::string iomem;
  std::set<std::string> gpus;  // PCI addresses.
  std::string host, kernel, arch;
  std::map<uint64_t, Tracepoint> formats;         // Of the recording's own tracepoints.
  std::map<uint64_t, Tracepoint> record_formats;  // Of the records here.
  std::vector<Absence> absent;
  std::optional<side::Clocks> clocks;
  std::optional<uint32_t> rank;
  // These point into the mapping.
  std::string_view kernel_symbols;
  std::map<uint32_t, std::string_view> perf_maps;
  std::map<std::string, std::string_view> binaries;  // By build id, or "[vdso]".
  std::vector<Bytes> records, wakeups;
  Mapping mapping;

  template <class Visit>
  void for_each_wakeup(Visit visit) const {
    for (const Bytes chunk : wakeups) {
      for (Cursor in(chunk); in.rest().size() >= sizeof(side::Wakeup);)
        visit(in.read<side::Wakeup>());
    }
  }

  // Calls visit(id, sample) for each record, with its pid, tid and raw data filled in.
  template <class Visit>
  void for_each_record(Visit visit) const {
    Sample sample;
    for (const Bytes chunk : records) {
      Cursor in(chunk);
      sample.pid = in.u32();
      while (!in.rest().empty()) {
        const auto size = in.read<uint16_t>();
        const auto id = in.read<uint16_t>();
        sample.tid = in.u32();
        sample.raw = in.take(size - uint64_t{8});
        if (in.ok()) visit(id, sample);
      }
    }
  }
};

// The chunks that hold the memory map.
std::string memory_chunks(const SideFile& side);

// Ties a new side file, of the memory map, to the finished recording at that path.
void write_side_file(const std::string& recording, const SideFile& side);

// Nothing if there is none; with a warning, if it is damaged or another recording's.
std::optional<SideFile> read_side_file(const Reader& reader, const std::string& path,
                                       Warnings& warnings);

// The reader's own, if any, having told the reader what a killed perf left out.
SideFile take_side_file(Reader& reader, Warnings& warnings);

// What to read for `path`: it waits for a recorder that is finishing, and where a run failed
// and left nothing else, gives its partial file.
std::string locate_recording(const std::string& path, Warnings& warnings);

}  // namespace weave::perfdata
