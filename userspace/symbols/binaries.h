// Finds the symbols of the files that a recording names, and only if they are the recorded ones.
#pragma once

#include <map>
#include <set>
#include <tuple>

#include "base/error.h"
#include "perfdata/side_file.h"
#include "perfdata/tasks.h"
#include "symbols/call_frames.h"
#include "symbols/symbol_table.h"

namespace weave::symbols {

inline constexpr std::string_view kVdso = "[vdso]";
std::string_view own_vdso();

bool is_generated_code(std::string_view path);
std::string perf_map_path(uint32_t pid);

// Where to look beside this machine's own files.
struct Search {
  const perfdata::SideFile* side = nullptr;
  std::string symfs;  // A copy of the recorded machine's or container's root.
};

struct Binary {
  SymbolTable symbols;
  CallFrames frames;
};

class Binaries {
 public:
  Binaries(const perfdata::Metadata& meta, Search search);

  // Empty for what cannot be found or verified. `pid` is a process that mapped it.
  Binary& binary_of(const perfdata::MappedFile& file, uint32_t pid);
  const SymbolTable& generated_symbols(uint32_t pid);
  // `map` is the recording's map of the kernel itself, if it has one.
  const SymbolTable& kernel_symbols(const perfdata::TaskChange* map);

  void explain(Warnings& warnings) const;

 private:
  std::optional<ElfFile> find(const perfdata::MappedFile& file, uint32_t pid);
  std::optional<ElfFile> find_debug_file(const ElfFile& binary, const std::string& path) const;
  SymbolTable load_kernel(const perfdata::TaskChange* map);
  std::string recorded_build_id(const std::string& path, const std::string& own) const;

  const perfdata::Metadata& meta_;
  Search search_;
  bool same_host_ = false;
  bool same_kernel_release_ = false;
  std::map<std::tuple<std::string, std::string, uint64_t>, Binary> binaries_;
  std::map<uint32_t, SymbolTable> generated_;
  std::optional<SymbolTable> kernel_;
  std::set<std::string> unverified_, changed_;
  bool kernel_hidden_ = false;
};

}  // namespace weave::symbols
