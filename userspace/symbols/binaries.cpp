#include "symbols/binaries.h"

#include <link.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include <cstdlib>
#include <utility>
#include <vector>

#include "base/file.h"
#include "perfdata/side_file.h"
#include "symbols/cache.h"
#include "symbols/libraries.h"

namespace weave::symbols {
namespace {

constexpr std::string_view kKernel = "[kernel.kallsyms]";

std::string build_id_path(const std::string& root, const std::string& id, const char* suffix) {
  if (id.size() < 3) return {};
  return fmt::format("{}/.build-id/{}/{}{}", root, id.substr(0, 2), id.substr(2), suffix);
}

// Returns a path in ~/.debug, where `perf record` and `perf archive` keep copies of binaries.
std::string in_perf_cache(const std::string& id, const char* suffix) {
  const char* home = getenv("HOME");
  return home == nullptr ? "" : build_id_path(std::string(home) + "/.debug", id, suffix);
}

// Older perfs pad a short id with zeros.
bool same_id(std::string_view recorded, std::string_view actual) {
  return !actual.empty() && recorded.starts_with(actual) &&
         recorded.find_first_not_of('0', actual.size()) == std::string_view::npos;
}

bool has_inode(const std::string& path, uint64_t inode) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && status.st_ino == inode;
}

}  // namespace

std::string_view own_vdso() {
  const auto* header = reinterpret_cast<const ElfW(Ehdr)*>(getauxval(AT_SYSINFO_EHDR));
  if (header == nullptr) return {};
  return {reinterpret_cast<const char*>(header),
          header->e_shoff + size_t{header->e_shnum} * header->e_shentsize};
}

bool is_generated_code(std::string_view path) {
  return path.starts_with("//anon") || path.starts_with("[anon:") || path.starts_with("/memfd:") ||
         path.starts_with("/dev/zero");
}

std::string perf_map_path(uint32_t pid) { return fmt::format("/tmp/perf-{}.map", pid); }

const SourceLines& Binary::lines_at(uint64_t offset) {
  const auto [entry, is_new] = lines.try_emplace(offset);
  const std::optional<uint64_t> address = symbols.address_of(offset);
  if (is_new && address && frames.binary()) {
    if (!debug_info)
      debug_info = std::make_unique<DebugInfo>(debug_file ? *debug_file : *frames.binary());
    entry->second = debug_info->lines_at(*address);
  }
  return entry->second;
}

Binaries::Binaries(const perfdata::Metadata& meta, Search search)
    : meta_(meta), search_(std::move(search)) {
  utsname here{};
  uname(&here);
  same_host_ = meta.hostname == here.nodename;
  same_kernel_release_ = meta.os_release == here.release;
}

Binaries::~Binaries() {
  if (search_.cache != nullptr) search_.cache->put_back(binaries_);
}

// perf saves a file's build id either in each map record or in a list in the header.
std::string Binaries::recorded_build_id(const std::string& path,
                                        const std::string& id_in_map) const {
  const auto listed = meta_.build_ids.find(path);
  return !id_in_map.empty() || listed == meta_.build_ids.end() ? id_in_map : listed->second;
}

Binary& Binaries::binary_of(const perfdata::MappedFile& file, uint32_t pid) {
  const BinaryMap::key_type identity = {file.path, file.build_id, file.inode};
  if (search_.cache != nullptr) binaries_.insert(search_.cache->binaries.extract(identity));
  const auto [entry, is_new] = binaries_.try_emplace(identity);
  if (!is_new) return entry->second;
  Binary& binary = entry->second;
  binary.has_saved_names = search_.side != nullptr && search_.side->functions.contains(file.key());
  if (binary.has_saved_names)
    binary.saved_symbols = SymbolTable::from_perf_map(search_.side->functions.at(file.key()));
  binary.wants_lines = library_of(file.path) == Library::kNone;
  if (search_.side != nullptr && search_.side->source_lines.contains(file.key()))
    binary.lines = parse_source_lines(search_.side->source_lines.at(file.key()));
  if (std::optional<ElfFile> elf = find(file, pid)) {
    if (!search_.defer_names) binary.debug_file = find_debug_file(*elf, file.path);
    binary.symbols = search_.defer_names ? SymbolTable::from_segments(*elf)
                                         : SymbolTable::from_elf(*elf, binary.debug_file);
    binary.frames.load(std::move(*elf));
  } else if (file.path.starts_with('/')) {
    binary.problem =
        same_host_ && open(file.path) ? Binary::Problem::kChanged : Binary::Problem::kUnverified;
  }
  return binary;
}

std::vector<UsedBinary> Binaries::used_binaries() const {
  std::vector<UsedBinary> used;
  for (const auto& [identity, binary] : binaries_) {
    const std::optional<ElfFile>& elf = binary.frames.binary();
    if (binary.used_offsets.empty() || !elf || elf->has_changed()) continue;
    std::optional<ElfFile> copy = elf->duplicate();
    if (!copy) continue;  // The vDSO has no descriptor, and is saved whole.
    const auto& [path, build_id, inode] = identity;
    used.push_back(
        {.key = perfdata::MappedFile{.path = path, .build_id = build_id, .inode = inode}.key(),
         .file = std::move(*copy),
         .debug_file = find_debug_file(*elf, path),
         .offsets = {binary.used_offsets.begin(), binary.used_offsets.end()},
         .wants_lines = binary.wants_lines});
  }
  return used;
}

// While the job runs, it may overwrite a file that we have open.
std::optional<ElfFile> Binaries::open(const std::string& path) const {
  const bool is_job_running = search_.defer_names || search_.cache != nullptr;
  return is_job_running ? ElfFile::open_unmapped(path) : ElfFile::open(path);
}

std::optional<ElfFile> Binaries::open_with_id(const std::string& path,
                                              const std::string& id) const {
  auto elf = open(path);
  if (elf && !same_id(id, elf->build_id())) elf.reset();
  return elf;
}

// A file is the recorded one if it has the recorded build id. If the recording has no id for it, we
// accept the same inode on the same host, or whatever the user has put under --symfs.
std::optional<ElfFile> Binaries::open_if_recorded(const std::string& root,
                                                  const perfdata::MappedFile& file,
                                                  const std::string& build_id) const {
  const std::string path = root + file.path;
  if (!build_id.empty()) return open_with_id(path, build_id);
  const bool trusted =
      (same_host_ && has_inode(path, file.inode)) || (!root.empty() && root == search_.symfs);
  return trusted ? open(path) : std::nullopt;
}

std::optional<ElfFile> Binaries::find(const perfdata::MappedFile& file, uint32_t pid) {
  const std::string id = recorded_build_id(file.path, file.build_id);
  if (search_.side != nullptr) {
    const auto saved = search_.side->binaries.find(file.path == kVdso ? file.path : id);
    if (saved != search_.side->binaries.end()) return ElfFile::from_memory(saved->second);
  }
  if (file.path == kVdso && same_host_ && same_kernel_release_)
    return ElfFile::from_memory(own_vdso());
  if (file.path == kVdso) return open_with_id(in_perf_cache(id, "/vdso"), id);
  if (!file.path.starts_with('/')) return std::nullopt;

  // The last root finds the files of a container that is still running.
  for (const std::string& root :
       {search_.symfs, std::string(), fmt::format("/proc/{}/root", pid)}) {
    if (auto elf = open_if_recorded(root, file, id)) return elf;
  }
  return open_with_id(in_perf_cache(id, "/elf"), id);
}

// Looks where gdb does, by build id and then by debug link, and at last in perf's cache.
std::optional<ElfFile> Binaries::find_debug_file(const ElfFile& binary,
                                                 const std::string& path) const {
  const std::string id = binary.build_id();
  const std::string folder = path.substr(0, path.rfind('/') + 1);
  std::vector<std::string> candidates = {build_id_path("/usr/lib/debug", id, ".debug")};
  if (const std::string link = binary.debug_link(); !link.empty())
    candidates.insert(candidates.end(),
                      {folder + link, folder + ".debug/" + link, "/usr/lib/debug" + folder + link});
  for (const std::string& candidate : candidates) {
    for (const std::string& root : {search_.symfs, std::string()}) {
      if (auto elf = open_with_id(root + candidate, id)) return elf;
    }
  }
  return open_with_id(in_perf_cache(id, "/debug"), id);
}

SymbolTable Binaries::load_generated_symbols(uint32_t pid) const {
  if (search_.side != nullptr && search_.side->perf_maps.contains(pid))
    return SymbolTable::from_perf_map(search_.side->perf_maps.at(pid));
  if (!same_host_ && search_.symfs.empty()) return {};
  return SymbolTable::from_perf_map(read_value(search_.symfs + perf_map_path(pid)));
}

SymbolTable Binaries::load_kernel_symbols(const perfdata::TaskChange* map) {
  if (search_.side != nullptr && !search_.side->kernel_symbols.empty())
    return SymbolTable::from_kallsyms(search_.side->kernel_symbols, "", 0);
  // The kernel is at another address in each boot. So perf names the kernel's map after an anchor
  // symbol, as in "[kernel.kallsyms]_text", and saves that symbol's address as the file offset.
  const bool anchored =
      map != nullptr && map->file.path.starts_with(kKernel) && map->file_offset != 0;
  if (anchored) {
    const std::string id = recorded_build_id(std::string(kKernel), map->file.build_id);
    const std::string notes = read_file("/sys/kernel/notes").value_or("");
    const bool running = id.empty()
                             ? same_host_ && same_kernel_release_
                             : same_id(id, build_id_in_notes(std::as_bytes(std::span(notes))));
    for (const std::string& path :
         {std::string(running ? "/proc/kallsyms" : ""), in_perf_cache(id, "/kallsyms")}) {
      SymbolTable table = SymbolTable::from_kallsyms(
          read_file(path).value_or(""), std::string_view(map->file.path).substr(kKernel.size()),
          map->file_offset);
      if (!table.empty()) return table;
    }
    kernel_hidden_ = running;
  }
  kernel_unverified_ = !kernel_hidden_;
  return {};
}

// The saved names cover the addresses that the recorder saw. A copy of a stack that is unwound only
// now has other frames too, and needs the file itself.
std::set<std::string> Binaries::missed_files(Binary::Problem problem) const {
  std::set<std::string> paths;
  for (const auto& [identity, binary] : binaries_) {
    const bool is_needed = !binary.has_saved_names || binary.frames.was_asked_for_rules();
    if (binary.problem == problem && is_needed) paths.insert(std::get<0>(identity));
  }
  return paths;
}

void Binaries::explain(Warnings& warnings) const {
  if (kernel_hidden_) {
    warnings.emplace_back(
        "kernel functions are not named: /proc/kallsyms hides addresses. Run as root.");
  }
  for (const std::string& path : missed_files(Binary::Problem::kChanged)) {
    warnings.push_back(
        fmt::format("{} has changed since the recording, so its functions are not named. "
                    "Give the folder of the old one with --symfs.",
                    path));
  }
  std::set<std::string> unverified = missed_files(Binary::Problem::kUnverified);
  if (kernel_unverified_) unverified.insert("the kernel");
  if (unverified.empty()) return;
  const size_t others = unverified.size() - 1;
  warnings.push_back(fmt::format(
      "functions are not named in {}{}: this machine has no copy that is known to be the recorded "
      "one. Report where the recording was made, or give a copy of its binaries with --symfs.",
      *unverified.begin(), others == 0 ? "" : fmt::format(" and {} more", others)));
}

}  // namespace weave::symbols
