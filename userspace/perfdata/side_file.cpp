#include "perfdata/side_file.h"

#include <fcntl.h>

#include <filesystem>
#include <thread>

#include "base/new_file.h"
#include "base/words.h"

namespace weave::perfdata {
namespace {

void take_chunk(uint32_t type, Bytes data, SideFile& side) {
  std::string_view text(reinterpret_cast<const char*>(data.data()), data.size());
  if (type == side::kRecords) return side.records.push_back(data);
  if (type == side::kWakeups) return side.wakeups.push_back(data);
  if (type == side::kClocks) side.clocks = Cursor(data).read<side::Clocks>();
  if (type == side::kRank) side.rank = Cursor(data).u32();
  if (type == side::kKernelSymbols) side.kernel_symbols = text;
  const std::string first(take_until(text, '\0'));
  if (type == side::kIomem) side.iomem = first;
  if (type == side::kGpu) side.gpus.insert(first);
  if (type == side::kFormat) parse_format(first, text, sizeof(long), side.formats);
  if (type == side::kRecordFormat) parse_format(first, text, sizeof(long), side.record_formats);
  if (type == side::kPerfMap) side.perf_maps[to_number<uint32_t>(first).value_or(0)] = text;
  if (type == side::kBinary) side.binaries[first] = text;
  if (type == side::kAbsent) side.absent.push_back({first, std::string(text)});
  if (type == side::kHost) {
    side.host = first;
    side.kernel = take_until(text, '\0');
    side.arch = text;
  }
}

bool is_locked(const Fd& fd, int byte) {
  struct flock lock = {F_RDLCK, SEEK_SET, byte, 1, 0};
  return fd && fcntl(fd.get(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

}  // namespace

std::string memory_chunks(const SideFile& side) {
  std::string out = side::chunk(side::kIomem, side.iomem);
  for (const std::string& gpu : side.gpus) out += side::chunk(side::kGpu, gpu);
  return out;
}

void write_side_file(const std::string& recording, const SideFile& side) {
  // Last, so that a file that is cut short matches nothing.
  const std::string tie = side::bytes_of(Reader(recording).fingerprint().value_or(0));
  NewFile file(side::path_for(recording), 0600);
  file.write(side::header() + memory_chunks(side) + side::chunk(side::kFingerprint, tie));
  file.commit();
}

std::optional<SideFile> read_side_file(const Reader& reader, const std::string& path,
                                       Warnings& warnings) {
  if (!reader.fingerprint() || access(path.c_str(), F_OK) != 0) return std::nullopt;
  const auto ignore = [&](std::string_view why) {
    warnings.push_back(fmt::format("{} {}, and was not used", path, why));
    return std::nullopt;
  };
  const Fd fd = open_regular_file(path);
  if (!fd) return ignore("cannot be read");

  SideFile side;
  side.mapping = Mapping(fd, path);
  Cursor in(side.mapping.bytes());
  if (text_in(in.take(side::kMagic.size())) != side::kMagic) return ignore("is not a side file");
  if (in.u32() > side::kVersion) return ignore("is from a newer perf-weave");
  std::optional<uint64_t> fingerprint;
  while (!in.rest().empty()) {
    const uint32_t type = in.u32();
    const Bytes data = in.take(in.u32());
    if (!in.ok()) break;
    if (type == side::kFingerprint) fingerprint = Cursor(data).u64();
    take_chunk(type, data, side);
  }
  if (fingerprint && fingerprint != reader.fingerprint())
    return ignore("belongs to another recording");
  // A recorder names the host first, and ties the files once perf's has settled.
  if (!fingerprint && side.host.empty()) return ignore("is cut off or damaged");
  if (!fingerprint || !in.ok()) {
    warnings.push_back(fmt::format("{} is cut off at byte {}, so it may lack its last records",
                                   path, side.mapping.bytes().size()));
  }
  return side;
}

SideFile take_side_file(Reader& reader, Warnings& warnings) {
  SideFile side =
      read_side_file(reader, side::path_for(reader.name()), warnings).value_or(SideFile());
  Metadata& meta = reader.meta();
  if (meta.hostname.empty()) {
    meta.hostname = side.host;
    meta.os_release = side.kernel;
    meta.arch = side.arch;
  }
  for (const auto& [id, format] : side.formats)
    meta.tracepoint_names[id] = format.system + ":" + format.name;
  return side;
}

std::string locate_recording(const std::string& path, Warnings& warnings) {
  using namespace std::chrono_literals;
  std::string partial = side::partial_path(path);
  const Fd lock = open_regular_file(side::path_for(partial));
  // Ctrl-C gives the prompt back at once, as it ends the `perf` in `perf weave record`.
  for (auto waited = 0ms; is_locked(lock, side::kEndingByte) && waited < 60s; waited += 20ms)
    std::this_thread::sleep_for(20ms);

  std::error_code none;
  const auto size = std::filesystem::file_size(partial, none);
  if (none || size == 0) return path;
  const char* state =
      is_locked(lock, side::kRecordingByte) ? "is still recording" : "did not finish";
  if (!std::filesystem::exists(path, none)) {
    warnings.push_back(
        fmt::format("there is no {}, so this is {}, of a run that {}", path, partial, state));
    return partial;
  }
  if (std::filesystem::last_write_time(partial, none) >
      std::filesystem::last_write_time(path, none))
    warnings.push_back(fmt::format("a later run {}: to read that one, use -i {}", state, partial));
  return path;
}

}  // namespace weave::perfdata
