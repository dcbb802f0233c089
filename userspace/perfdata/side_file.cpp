#include "perfdata/side_file.h"

namespace weave::perfdata {
namespace {

constexpr std::string_view kSideMagic = "WEAVESID";
constexpr uint32_t kVersion = 1;

enum Chunk : uint32_t { kFingerprint = 1, kIomem = 2, kGpu = 3 };

template <class T>
std::string bytes_of(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

}  // namespace

std::string side_file_path(std::string recording) {
  while (recording.size() > 1 && recording.ends_with('/')) recording.pop_back();
  return recording + ".weave";
}

void write_side_file(const std::string& recording, const SideFile& side) {
  std::string out = std::string(kSideMagic) + bytes_of(kVersion);
  const auto add = [&](Chunk chunk, const std::string& data) {
    out += bytes_of(chunk) + bytes_of(static_cast<uint32_t>(data.size())) + data;
  };
  add(kIomem, side.iomem);
  for (const std::string& gpu : side.gpus) add(kGpu, gpu);
  // Last, so that a file that is cut short matches nothing.
  add(kFingerprint, bytes_of(Reader(recording).fingerprint().value_or(0)));
  replace_file(side_file_path(recording), out);
}

std::optional<SideFile> read_side_file(const Reader& reader, const std::string& path,
                                       Warnings& warnings) {
  if (!reader.fingerprint() || access(path.c_str(), F_OK) != 0) return std::nullopt;
  const auto ignore = [&](std::string_view why) {
    warnings.push_back(fmt::format("{} {}, and was not used", path, why));
    return std::nullopt;
  };
  const std::optional<std::string> content = read_file(path);
  if (!content) return ignore("cannot be read");

  Cursor in(std::as_bytes(std::span(*content)));
  if (text_in(in.take(kSideMagic.size())) != kSideMagic) return ignore("is not a side file");
  if (in.u32() > kVersion) return ignore("is from a newer perf-weave");
  SideFile side;
  std::optional<uint64_t> fingerprint;
  while (!in.rest().empty()) {
    const uint32_t chunk = in.u32();
    const Bytes data = in.take(in.u32());
    if (chunk == kFingerprint) fingerprint = Cursor(data).u64();
    if (chunk == kIomem) side.iomem = text_in(data);
    if (chunk == kGpu) side.gpus.emplace(text_in(data));
  }
  if (!in.ok() || !fingerprint) return ignore("is cut off or damaged");
  if (fingerprint != reader.fingerprint()) return ignore("belongs to another recording");
  return side;
}

}  // namespace weave::perfdata
