#include "record/process_snapshot.h"

#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <array>

#include "base/elf_file.h"
#include "base/strings.h"
#include "perfdata/encoding.h"
#include "record/recording_file.h"

namespace weave::record {
namespace {

using perfdata::put;

constexpr size_t kMaxBuildIdBytes = 20;

// A map's record has these 24 bytes for either the file's build id, or its device and inode.
void put_identity(std::string& body, const perfdata::MappedFile& file) {
  if (file.build_id.empty()) {
    put(body, std::array<uint64_t, 3>{0, file.inode, 0});
    return;
  }
  std::array<uint8_t, kMaxBuildIdBytes> bytes{};
  const size_t size = file.build_id.size() / 2;
  for (size_t i = 0; i < size; ++i)
    bytes[i] = to_number<uint8_t>(file.build_id.substr(2 * i, 2), 16).value_or(0);
  put(body, static_cast<uint32_t>(size));
  put(body, bytes);
}

}  // namespace

void ProcessSnapshots::write_name(uint32_t pid, uint32_t tid, const std::string& name,
                                  uint64_t perf_time) {
  std::string body;
  put(body, pid);
  put(body, tid);
  perfdata::put_padded_text(body, name);
  file_.add_task_record(PERF_RECORD_COMM, 0, body, pid, tid, perf_time);
}

void ProcessSnapshots::write_names(uint32_t pid, uint64_t perf_time) {
  for (const std::string& thread : list_folder(fmt::format("/proc/{}/task", pid))) {
    const std::string name = read_value(fmt::format("/proc/{}/task/{}/comm", pid, thread));
    if (!name.empty()) write_name(pid, to_number<uint32_t>(thread).value_or(pid), name, perf_time);
  }
}

// The path is as the process sees it, unless it has called chroot.
const std::string& ProcessSnapshots::build_id_of(uint32_t pid, const perfdata::MappedFile& file) {
  const auto [entry, is_new] = build_ids_.try_emplace(file.key());
  if (!is_new || file.inode == 0) return entry->second;
  for (const std::string& path : {fmt::format("/proc/{}/root{}", pid, file.path), file.path}) {
    struct stat status {};
    if (stat(path.c_str(), &status) != 0 || status.st_ino != file.inode) continue;
    const std::optional<ElfFile> elf = ElfFile::open_unmapped(path);
    if (elf && elf->build_id().size() <= 2 * kMaxBuildIdBytes) entry->second = elf->build_id();
    break;
  }
  return entry->second;
}

std::vector<perfdata::TaskChange> ProcessSnapshots::write_maps(uint32_t pid, uint64_t perf_time) {
  std::vector<perfdata::TaskChange> code_maps;
  for (const std::string& line : split(read_value(fmt::format("/proc/{}/maps", pid)), "\n")) {
    // A line is "START-END PERMISSIONS OFFSET DEVICE INODE PATH". The path may contain spaces.
    std::string_view rest = line;
    perfdata::TaskChange map;
    map.time = perf_time;
    map.pid = map.tid = pid;
    map.start = to_number(take_until(rest, '-'), 16).value_or(0);
    map.size = to_number(take_word(rest), 16).value_or(0) - map.start;
    const std::string_view permissions = take_word(rest);
    map.file_offset = to_number(take_word(rest), 16).value_or(0);
    take_word(rest);
    map.file.inode = to_number(take_word(rest)).value_or(0);
    map.file.path = trim(rest).empty() ? "//anon" : trim(rest);

    const bool is_code = permissions.find('x') != std::string_view::npos;
    if (!is_code && !with_data_maps_) continue;
    if (is_code) map.file.build_id = build_id_of(pid, map.file);
    if (!map.file.build_id.empty()) map.file.inode = 0;
    write_map(map, permissions);
    if (is_code) code_maps.push_back(std::move(map));
  }
  return code_maps;
}

std::string ProcessSnapshots::add_build_id(std::string_view record, perfdata::TaskChange& map) {
  // The pid and tid, the address, the size and the offset come before the identity.
  constexpr size_t kIdentityAt = sizeof(perf_event_header) + 4 * sizeof(uint64_t);
  map.file.build_id = build_id_of(map.pid, map.file);
  if (map.file.build_id.empty()) return std::string(record);
  map.file.inode = 0;

  auto header = perfdata::load<perf_event_header>(perfdata::as_bytes(record).data());
  header.misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
  std::string changed;
  put(changed, header);
  changed += record.substr(sizeof header, kIdentityAt - sizeof header);
  put_identity(changed, map.file);
  return changed += record.substr(changed.size());
}

void ProcessSnapshots::write_map(const perfdata::TaskChange& map, std::string_view permissions) {
  const auto has = [&](char letter) { return permissions.find(letter) != std::string_view::npos; };
  std::string body;
  put(body, map.pid);
  put(body, map.tid);
  put(body, map.start);
  put(body, map.size);
  put(body, map.file_offset);
  put_identity(body, map.file);
  put(body, (has('r') ? PROT_READ : 0) | (has('w') ? PROT_WRITE : 0) | (has('x') ? PROT_EXEC : 0));
  put(body, has('s') ? MAP_SHARED : MAP_PRIVATE);
  perfdata::put_padded_text(body, map.file.path);

  uint16_t misc = PERF_RECORD_MISC_USER;
  if (!has('x')) misc |= PERF_RECORD_MISC_MMAP_DATA;
  if (!map.file.build_id.empty()) misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
  file_.add_task_record(PERF_RECORD_MMAP2, misc, body, map.pid, map.tid, map.time);
}

}  // namespace weave::record
