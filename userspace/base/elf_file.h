// Reads the few things that we need from an ELF file, through libelf.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/file.h"

struct Elf;

namespace weave {

class ElfFile {
 public:
  struct Function {
    uint64_t address;
    uint64_t size;
    std::string name;
    bool global;
  };
  struct Segment {
    uint64_t offset;
    uint64_t size;
    uint64_t address;
  };

  // Returns nothing unless `path` is a readable ELF file.
  static std::optional<ElfFile> open(const std::string& path);

  // Does the same without mapping the file, which would crash us if it were then overwritten. The
  // result holds a descriptor instead.
  static std::optional<ElfFile> open_unmapped(const std::string& path);

  // Copies the image. Returns nothing unless it is an ELF file.
  static std::optional<ElfFile> from_memory(std::string_view image);

  ElfFile(ElfFile&& other) noexcept;
  ElfFile& operator=(ElfFile&& other) noexcept;
  ~ElfFile();

  // Opens a file from open_unmapped() once more, so that another thread can read it.
  std::optional<ElfFile> duplicate() const;

  // Returns whether a file from open_unmapped() has been written to since then.
  bool has_changed() const;

  Elf* handle() const { return elf_.get(); }
  // Returns the name of the separate debug file, or "" if there is no .gnu_debuglink.
  std::string debug_link() const;
  // Returns the build id in hex, or "" if there is none.
  std::string build_id() const;
  std::vector<std::string> needed_libraries() const;
  // Returns the loadable segments.
  std::vector<Segment> segments() const;
  // Returns the functions of .symtab, or those of .dynsym if the file is stripped.
  std::vector<Function> functions() const;
  // Returns the address of each symbol that the file exports, and whose name has one of the
  // prefixes.
  std::map<std::string, uint64_t> exports(std::initializer_list<std::string_view> prefixes) const;

 private:
  ElfFile(Fd fd, Elf* elf);
  static std::optional<ElfFile> read_unmapped(Fd fd);

  Fd fd_;
  int64_t modified_ns_ = 0;
  std::vector<char> image_;
  std::unique_ptr<Elf, int (*)(Elf*)> elf_;
};

// Returns the build id among these ELF notes in hex, or "" if there is none.
std::string build_id_in_notes(Bytes notes);

}  // namespace weave
