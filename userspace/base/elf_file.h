#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/file.h"

struct Elf;

namespace weave {

// The few things that we ask of an ELF file, through libelf.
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

  // Nothing unless `path` is a readable ELF file.
  static std::optional<ElfFile> open(const std::string& path);

  static std::optional<ElfFile> from_memory(std::string_view image);

  Elf* handle() const { return elf_.get(); }
  // The name of its separate debug file; empty if it gives none.
  std::string debug_link() const;
  // In hex; empty if it has none.
  std::string build_id() const;
  std::vector<std::string> needed_libraries() const;
  std::vector<Segment> segments() const;
  std::vector<Function> functions() const;

 private:
  ElfFile(Fd fd, Elf* elf);

  Fd fd_;
  std::vector<char> image_;
  std::unique_ptr<Elf, int (*)(Elf*)> elf_;
};

// The build id, in hex, among these ELF notes; empty if there is none.
std::string build_id_in_notes(Bytes notes);

}  // namespace weave
