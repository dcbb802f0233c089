// Finds the symbols of the files that a recording names, and only if they are the recorded ones.
#pragma once

#include <map>
#include <set>
#include <tuple>

#include "base/error.h"
#include "perfdata/tasks.h"
#include "symbols/symbol_table.h"

namespace weave::symbols {

class Binaries {
 public:
  explicit Binaries(const perfdata::Metadata& meta);

  // Empty tables for what cannot be found or verified.
  const SymbolTable& symbols_of(const perfdata::MappedFile& file);
  // `map` is the recording's map of the kernel itself, if it has one.
  const SymbolTable& kernel_symbols(const perfdata::TaskChange* map);

  void explain(Warnings& warnings) const;

 private:
  SymbolTable load(const perfdata::MappedFile& file);
  SymbolTable load_kernel(const perfdata::TaskChange* map);
  std::string recorded_build_id(const std::string& path, const std::string& own) const;

  const perfdata::Metadata& meta_;
  bool same_host_ = false;
  bool same_kernel_release_ = false;
  std::map<std::tuple<std::string, std::string, uint64_t>, SymbolTable> tables_;
  std::optional<SymbolTable> kernel_;
  std::set<std::string> unverified_;
  bool kernel_hidden_ = false;
};

}  // namespace weave::symbols
