#include "symbols/binaries.h"

#include <sys/stat.h>
#include <sys/utsname.h>

namespace weave::symbols {
namespace {

constexpr std::string_view kKernel = "[kernel.kallsyms]";

std::string by_build_id(const std::string& root, const std::string& id, const char* suffix) {
  if (id.size() < 3) return {};
  return fmt::format("{}/.build-id/{}/{}{}", root, id.substr(0, 2), id.substr(2), suffix);
}

// Where `perf record` and `perf archive` keep copies of the binaries.
std::string in_perf_cache(const std::string& id, const char* suffix) {
  const char* home = getenv("HOME");
  return home == nullptr ? "" : by_build_id(std::string(home) + "/.debug", id, suffix);
}

// Older perfs pad a short id with zeros.
bool same_id(std::string_view recorded, std::string_view actual) {
  return !actual.empty() && recorded.starts_with(actual) &&
         recorded.find_first_not_of('0', actual.size()) == std::string_view::npos;
}

std::optional<ElfFile> open_with_id(const std::string& path, const std::string& id) {
  auto elf = ElfFile::open(path);
  if (elf && !same_id(id, elf->build_id())) elf.reset();
  return elf;
}

bool has_inode(const std::string& path, uint64_t inode) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && status.st_ino == inode;
}

}  // namespace

Binaries::Binaries(const perfdata::Metadata& meta) : meta_(meta) {
  utsname here{};
  uname(&here);
  same_host_ = meta.hostname == here.nodename;
  same_kernel_release_ = meta.os_release == here.release;
}

std::string Binaries::recorded_build_id(const std::string& path, const std::string& own) const {
  const auto listed = meta_.build_ids.find(path);
  return !own.empty() || listed == meta_.build_ids.end() ? own : listed->second;
}

const SymbolTable& Binaries::symbols_of(const perfdata::MappedFile& file) {
  const auto [entry, is_new] = tables_.try_emplace({file.path, file.build_id, file.inode});
  if (is_new) entry->second = load(file);
  return entry->second;
}

SymbolTable Binaries::load(const perfdata::MappedFile& file) {
  const bool is_file = file.path.starts_with('/') && !file.path.starts_with("//");
  const std::string id = recorded_build_id(file.path, file.build_id);
  std::optional<ElfFile> binary;
  if (!id.empty()) {
    if (is_file) binary = open_with_id(file.path, id);
    if (!binary) binary = open_with_id(in_perf_cache(id, is_file ? "/elf" : "/vdso"), id);
  } else if (is_file && same_host_ && has_inode(file.path, file.inode)) {
    binary = ElfFile::open(file.path);
  }
  if (!binary) {
    if (is_file) unverified_.insert(file.path);
    return {};
  }
  const std::string own = binary->build_id();
  return SymbolTable::from_elf(*binary,
                               open_with_id(by_build_id("/usr/lib/debug", own, ".debug"), own));
}

const SymbolTable& Binaries::kernel_symbols(const perfdata::TaskChange* map) {
  if (!kernel_) kernel_ = load_kernel(map);
  return *kernel_;
}

SymbolTable Binaries::load_kernel(const perfdata::TaskChange* map) {
  // The map is named after its anchor, as in "[kernel.kallsyms]_text", and holds its address.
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
  if (!kernel_hidden_) unverified_.insert("the kernel");
  return {};
}

void Binaries::explain(Warnings& warnings) const {
  if (kernel_hidden_) {
    warnings.emplace_back(
        "kernel functions are not named: /proc/kallsyms hides addresses. Run as root.");
  }
  if (unverified_.empty()) return;
  const size_t others = unverified_.size() - 1;
  warnings.push_back(fmt::format(
      "functions are not named in {}{}: this machine has no copy that is known to be the recorded "
      "one. Report where the recording was made, or bring its binaries with 'perf archive'.",
      *unverified_.begin(), others == 0 ? "" : fmt::format(" and {} more", others)));
}

}  // namespace weave::symbols
