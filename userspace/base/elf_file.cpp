#include "base/elf_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <gelf.h>
#include <sys/stat.h>

#include <cstring>

#include "base/text.h"

namespace weave {
namespace {

template <class Visit>
void for_each_section(Elf* elf, uint32_t type, Visit visit) {
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == nullptr || header.sh_type != type) continue;
    if (Elf_Data* data = elf_getdata(section, nullptr)) visit(header, data);
  }
}

// Returns 0 for a descriptor that is closed.
int64_t time_of_last_write(const Fd& fd) {
  struct stat status {};
  fstat(fd.get(), &status);
  return status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec;
}

}  // namespace

ElfFile::ElfFile(Fd fd, Elf* elf) : fd_(std::move(fd)), elf_(elf, elf_end) {}
ElfFile::ElfFile(ElfFile&& other) noexcept = default;
ElfFile& ElfFile::operator=(ElfFile&& other) noexcept = default;
ElfFile::~ElfFile() = default;

std::optional<ElfFile> ElfFile::open(const std::string& path) {
  Fd fd = open_regular_file(path);
  if (!fd || elf_version(EV_CURRENT) == EV_NONE) return std::nullopt;
  Elf* elf = elf_begin(fd.get(), ELF_C_READ_MMAP, nullptr);
  ElfFile file(std::move(fd), elf);
  if (elf_kind(elf) != ELF_K_ELF) return std::nullopt;
  // Once the file is mapped we close it, because a job may have more libraries than we are allowed
  // open descriptors.
  if (elf_cntl(elf, ELF_C_FDREAD) == 0) file.fd_ = Fd();
  return file;
}

std::optional<ElfFile> ElfFile::open_unmapped(const std::string& path) {
  return read_unmapped(open_regular_file(path));
}

std::optional<ElfFile> ElfFile::duplicate() const {
  return read_unmapped(Fd(fcntl(fd_.get(), F_DUPFD_CLOEXEC, 0)));
}

std::optional<ElfFile> ElfFile::read_unmapped(Fd fd) {
  if (!fd || elf_version(EV_CURRENT) == EV_NONE) return std::nullopt;
  Elf* elf = elf_begin(fd.get(), ELF_C_READ, nullptr);
  ElfFile file(std::move(fd), elf);
  if (elf_kind(elf) != ELF_K_ELF) return std::nullopt;
  file.modified_ns_ = time_of_last_write(file.fd_);
  return file;
}

bool ElfFile::has_changed() const { return time_of_last_write(fd_) != modified_ns_; }

std::optional<ElfFile> ElfFile::from_memory(std::string_view image) {
  if (image.empty() || elf_version(EV_CURRENT) == EV_NONE) return std::nullopt;
  std::vector<char> copy(image.begin(), image.end());
  ElfFile file(Fd(), elf_memory(copy.data(), copy.size()));
  file.image_ = std::move(copy);
  if (elf_kind(file.handle()) != ELF_K_ELF) return std::nullopt;
  return file;
}

std::string ElfFile::debug_link() const {
  GElf_Word checksum = 0;
  const char* name = dwelf_elf_gnu_debuglink(elf_.get(), &checksum);
  return name != nullptr ? name : "";
}

std::string ElfFile::build_id() const {
  std::string id;
  for_each_section(elf_.get(), SHT_NOTE, [&](const GElf_Shdr& /*header*/, Elf_Data* data) {
    if (id.empty())
      id = build_id_in_notes({static_cast<const std::byte*>(data->d_buf), data->d_size});
  });
  return id;
}

std::vector<std::string> ElfFile::needed_libraries() const {
  std::vector<std::string> names;
  for_each_section(elf_.get(), SHT_DYNAMIC, [&](const GElf_Shdr& header, Elf_Data* data) {
    GElf_Dyn entry;
    for (int i = 0; gelf_getdyn(data, i, &entry) != nullptr; ++i) {
      if (entry.d_tag != DT_NEEDED) continue;
      if (const char* name = elf_strptr(elf_.get(), header.sh_link, entry.d_un.d_val)) {
        names.emplace_back(name);
      }
    }
  });
  return names;
}

std::vector<ElfFile::Segment> ElfFile::segments() const {
  std::vector<Segment> loaded;
  GElf_Phdr header;
  for (int i = 0; gelf_getphdr(elf_.get(), i, &header) != nullptr; ++i) {
    if (header.p_type == PT_LOAD)
      loaded.push_back(
          {.offset = header.p_offset, .size = header.p_filesz, .address = header.p_vaddr});
  }
  return loaded;
}

std::vector<ElfFile::Function> ElfFile::functions() const {
  std::vector<Function> found;
  const auto collect = [&](const GElf_Shdr& header, Elf_Data* data) {
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(data, i, &symbol) != nullptr; ++i) {
      const unsigned type = GELF_ST_TYPE(symbol.st_info);
      if ((type != STT_FUNC && type != STT_GNU_IFUNC) || symbol.st_shndx == SHN_UNDEF) continue;
      if (const char* name = elf_strptr(elf_.get(), header.sh_link, symbol.st_name)) {
        found.push_back({.address = symbol.st_value,
                         .size = symbol.st_size,
                         .name = name,
                         .global = GELF_ST_BIND(symbol.st_info) == STB_GLOBAL});
      }
    }
  };
  for_each_section(elf_.get(), SHT_SYMTAB, collect);
  if (found.empty()) for_each_section(elf_.get(), SHT_DYNSYM, collect);
  return found;
}

std::map<std::string, uint64_t> ElfFile::exports(
    std::initializer_list<std::string_view> prefixes) const {
  std::map<std::string, uint64_t> found;
  for_each_section(elf_.get(), SHT_DYNSYM, [&](const GElf_Shdr& header, Elf_Data* data) {
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(data, i, &symbol) != nullptr; ++i) {
      const char* name = elf_strptr(elf_.get(), header.sh_link, symbol.st_name);
      if (name == nullptr || symbol.st_shndx == SHN_UNDEF) continue;
      for (const std::string_view prefix : prefixes) {
        if (std::string_view(name).starts_with(prefix)) found[name] = symbol.st_value;
      }
    }
  });
  return found;
}

std::string build_id_in_notes(Bytes notes) {
  const auto padded = [](uint64_t size) { return (size + 3) / 4 * 4; };
  GElf_Nhdr note;
  while (notes.data() != nullptr && notes.size() >= sizeof note) {
    memcpy(&note, notes.data(), sizeof note);
    const uint64_t description = sizeof note + padded(note.n_namesz);
    if (description + padded(note.n_descsz) > notes.size()) break;
    if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == 4 &&
        memcmp(notes.data() + sizeof note, "GNU", 4) == 0) {
      return hex(notes.subspan(description, note.n_descsz));
    }
    notes = notes.subspan(description + padded(note.n_descsz));
  }
  return {};
}

}  // namespace weave
