// What an export of Nsight Systems knows about the CPUs: stacks, samples and scheduling.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "import/database.h"
#include "import/importer.h"

namespace weave::importers {

// Nsight packs a host, a pid and a tid into one "global" id.
inline uint32_t pid_in(uint64_t global_id) { return global_id >> 24 & 0xffffff; }
inline uint32_t tid_in(uint64_t global_id) { return global_id & 0xffffff; }

// One of the tables of call chains.
class Callchains {
 public:
  Callchains(Database& database, const std::string& table, symbols::Stacks& stacks);

  // It is kNoStack for an id that the table lacks.
  symbols::StackId stack_of(uint32_t id) const;

 private:
  std::vector<std::pair<uint32_t, symbols::StackId>> stacks_;  // In descending order of id.
};

void read_nsight_threads(Database& database, Importer& importer);

}  // namespace weave::importers
