#include "perfdata/side_file.h"

#include <unistd.h>

#include "base/strings.h"

namespace weave::perfdata {
namespace {

void decode_chunk(ChunkType type, Bytes data, SideFile& side) {
  std::string_view text(reinterpret_cast<const char*>(data.data()), data.size());
  // Removes the first part from `text`, which leaves the others.
  const auto take_part = [&] { return std::string(take_until(text, '\0')); };
  switch (type) {
    case ChunkType::kFingerprint:
      break;  // read_side_file() checks it.
    case ChunkType::kIomem:
      side.memory_map.iomem = take_part();
      break;
    case ChunkType::kGpu:
      side.memory_map.gpus.insert(take_part());
      break;
    case ChunkType::kHost:
      side.host.name = take_part();
      side.host.kernel_release = take_part();
      side.host.arch = text;
      break;
    case ChunkType::kTracepointFormat:
    case ChunkType::kRecordFormat: {
      const std::string system = take_part();
      parse_format(system, text, sizeof(long),
                   type == ChunkType::kRecordFormat ? side.record_formats : side.formats);
      break;
    }
    case ChunkType::kRecords:
      side.record_chunks.push_back(data);
      break;
    case ChunkType::kAbsence: {
      Absence& absence = side.absent.emplace_back();
      absence.stream = take_part();
      absence.cause = text;
      break;
    }
    case ChunkType::kCountedGpu:
      side.counted_gpus.push_back({.pmu = take_part(),
                                   .instance = take_part(),
                                   .uuid = take_part(),
                                   .pci_address = take_part()});
      break;
    case ChunkType::kClocks:
      side.clocks = Cursor(data).read<ClockSnapshot>();
      break;
    case ChunkType::kDumpWindow:
      side.dump_window = Cursor(data).read<DumpWindow>();
      break;
    case ChunkType::kUnfinishedWork:
      for (Cursor in(data); in.rest().size() >= sizeof(UnfinishedWork);)
        side.unfinished_work.push_back(in.read<UnfinishedWork>());
      break;
    case ChunkType::kJobEnd:
      side.job_end = Cursor(data).read<JobEnd>();
      break;
    case ChunkType::kRank:
      side.rank = Cursor(data).u32();
      break;
    case ChunkType::kKernelSymbols:
      side.kernel_symbols = text;
      break;
    case ChunkType::kPerfMap: {
      const uint32_t pid = to_number<uint32_t>(take_part()).value_or(0);
      side.perf_maps[pid] = text;
      break;
    }
    case ChunkType::kBinary: {
      const std::string build_id = take_part();
      side.binaries[build_id] = text;
      break;
    }
    case ChunkType::kSourceLines: {
      const std::string file = take_part();
      side.source_lines[file] = text;
      break;
    }
    case ChunkType::kFunctions: {
      const std::string file = take_part();
      side.functions[file] = text;
      break;
    }
    case ChunkType::kWakeups:
      side.wakeup_chunks.push_back(data);
      break;
  }
}

}  // namespace

SideFile::SideFile() = default;
SideFile::SideFile(SideFile&&) noexcept = default;
SideFile& SideFile::operator=(SideFile&&) noexcept = default;
SideFile::~SideFile() = default;

std::optional<SideFile> read_side_file(const Reader& reader, const std::string& path,
                                       Warnings& warnings) {
  if (!reader.fingerprint() || access(path.c_str(), F_OK) != 0) return std::nullopt;
  const auto reject = [&](std::string_view why) {
    warnings.push_back(fmt::format("{} {}, and was not used", path, why));
    return std::nullopt;
  };
  const Fd fd = open_regular_file(path);
  if (!fd) return reject("cannot be read");

  SideFile side;
  side.mapping = Mapping(fd, path);
  Cursor in(side.mapping.bytes());
  if (text_in(in.take(kSideFileMagic.size())) != kSideFileMagic)
    return reject("is not a side file");
  if (in.u32() > kSideFileVersion) return reject("is from a newer perf-weave");
  std::optional<uint64_t> fingerprint;
  while (!in.rest().empty()) {
    const auto type = in.read<ChunkType>();
    const Bytes data = in.take(in.u32());
    if (!in.ok()) break;
    if (type == ChunkType::kFingerprint) fingerprint = Cursor(data).u64();
    decode_chunk(type, data, side);
  }

  if (fingerprint && fingerprint != reader.fingerprint())
    return reject("belongs to another recording");
  // A recorder writes the host at once, but the fingerprint only when perf has written enough. So a
  // file that has a host and no fingerprint was left by a killed recorder, and is worth using.
  if (!fingerprint && side.host.name.empty()) return reject("is cut off or damaged");
  if (!fingerprint || !in.ok()) {
    warnings.push_back(fmt::format("{} is cut off at byte {}, so it may lack its last records",
                                   path, side.mapping.bytes().size()));
  }
  return side;
}

SideFile take_side_file(Reader& reader, Warnings& warnings) {
  const std::string path = side_file_path(reader.name());
  SideFile side = read_side_file(reader, path, warnings).value_or(SideFile());
  Metadata& meta = reader.meta();
  const bool should_have_one = !meta.events().empty() && reader.fingerprint() &&
                               is_written_by_recorder(meta.events().back().attr);
  if (should_have_one && access(path.c_str(), F_OK) != 0) {
    warnings.push_back(fmt::format(
        "{} is missing. It holds the names of functions, and with --transport side also the GPU's "
        "records and the counters. Keep it beside the recording.",
        path));
  }
  if (meta.hostname.empty()) {
    meta.hostname = side.host.name;
    meta.os_release = side.host.kernel_release;
    meta.arch = side.host.arch;
  }
  for (const auto& [id, format] : side.formats)
    meta.tracepoint_names[id] = format.system + ":" + format.name;
  return side;
}

}  // namespace weave::perfdata
