// Finds the binaries that a recording names, and loads their symbols. It uses a file only if it is
// known to be the recorded one, because another build would give wrong names.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_set>

#include "base/elf_file.h"
#include "base/error.h"
#include "perfdata/tasks.h"
#include "symbols/call_frames.h"
#include "symbols/saved_symbols.h"
#include "symbols/search.h"
#include "symbols/source_lines.h"
#include "symbols/symbol_table.h"

namespace weave::symbols {

inline constexpr std::string_view kVdso = "[vdso]";
// Returns the ELF image of this process's vDSO.
std::string_view own_vdso();

// Returns whether a map with this path holds code that a JIT made, and not a file's.
bool is_generated_code(std::string_view path);
// Returns the path at which a JIT lists the names of its code for perf.
std::string perf_map_path(uint32_t pid);

struct Binary {
  enum class Problem {
    kNone,
    kChanged,     // It was replaced on this host after the recording.
    kUnverified,  // No copy of it is known to be the recorded one.
  };

  Problem problem = Problem::kNone;
  bool has_saved_names = false;
  SymbolTable symbols;
  SymbolTable saved_symbols;  // These are the functions that the recorder saved in the side file.
  CallFrames frames;
  std::unordered_set<uint64_t> used_offsets;  // See Search::defer_names.

  // The lines of a runtime or a framework are never shown, and would be slow to read.
  bool wants_lines = false;
  std::map<uint64_t, SourceLines> lines;  // By offset. It starts with those that were saved.
  std::optional<ElfFile> debug_file;
  std::unique_ptr<DebugInfo> debug_info;  // It is opened when it is first needed.

  uint64_t last_recording = 0;  // See Cache.

  const SourceLines& lines_at(uint64_t offset);
};

// The key is a path, a build id and an inode.
using BinaryMap = std::map<std::tuple<std::string, std::string, uint64_t>, Binary>;

class Binaries {
 public:
  Binaries(const perfdata::Metadata& meta, Search search);
  ~Binaries();

  // Loads the file when it is first asked for. The result is empty if the file cannot be found or
  // verified. `pid` is a process that mapped it.
  Binary& binary_of(const perfdata::MappedFile& file, uint32_t pid);

  // Returns those that have used_offsets.
  std::vector<UsedBinary> used_binaries() const;

  // These two read the symbols anew at each call.
  SymbolTable load_generated_symbols(uint32_t pid) const;
  // `map` is the recording's map of the kernel itself, or null if it has none.
  SymbolTable load_kernel_symbols(const perfdata::TaskChange* map);

  // Adds a warning, with the remedy, for each reason that functions went unnamed.
  void explain(Warnings& warnings) const;

 private:
  std::optional<ElfFile> open(const std::string& path) const;
  std::optional<ElfFile> open_with_id(const std::string& path, const std::string& id) const;
  std::optional<ElfFile> find(const perfdata::MappedFile& file, uint32_t pid);
  std::optional<ElfFile> open_if_recorded(const std::string& root, const perfdata::MappedFile& file,
                                          const std::string& build_id) const;
  std::optional<ElfFile> find_debug_file(const ElfFile& binary, const std::string& path) const;
  std::string recorded_build_id(const std::string& path, const std::string& id_in_map) const;
  std::set<std::string> missed_files(Binary::Problem problem) const;

  const perfdata::Metadata& meta_;
  Search search_;
  bool same_host_ = false;
  bool same_kernel_release_ = false;
  BinaryMap binaries_;
  bool kernel_unverified_ = false;
  bool kernel_hidden_ = false;
};

}  // namespace weave::symbols
