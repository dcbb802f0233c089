#include "session/ranks.h"

#include <sys/utsname.h>
#include <unistd.h>

namespace weave::session {
namespace {

struct Launcher {
  const char *rank, *local_rank;
};

// The inner launchers first: mpirun or torchrun may run inside a Slurm job.
constexpr Launcher kLaunchers[] = {{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_RANK"},
                                   {"RANK", "LOCAL_RANK"},
                                   {"PMI_RANK", "MPI_LOCALRANKID"},
                                   {"PALS_RANKID", "PALS_LOCAL_RANKID"},
                                   {"SLURM_PROCID", "SLURM_LOCALID"},
                                   {"PMIX_RANK", "PMIX_LOCAL_RANK"}};

std::optional<uint32_t> first_set(const char* Launcher::*which) {
  for (const Launcher& launcher : kLaunchers) {
    if (const char* value = getenv(launcher.*which)) return to_number<uint32_t>(value);
  }
  return std::nullopt;
}

}  // namespace

std::optional<uint32_t> own_rank() { return first_set(&Launcher::rank); }

void adapt_to_rank(config::Settings& settings) {
  utsname here{};
  uname(&here);
  const bool per_rank = settings.output.find("%r") != std::string::npos;
  const std::map<char, std::string> values = {{'h', here.nodename},
                                              {'r', std::to_string(own_rank().value_or(0))},
                                              {'p', std::to_string(getpid())},
                                              {'%', "%"}};
  for (std::string* path : {&settings.output, &settings.output_dir}) {
    for (size_t at = 0; (at = path->find('%', at)) != std::string::npos;) {
      const auto value = values.find((*path)[at + 1]);
      if (value != values.end()) path->replace(at, 2, value->second);
      at += value != values.end() ? value->second.size() : 1;
    }
  }
  if (!per_rank || first_set(&Launcher::local_rank).value_or(0) == 0) return;
  for (config::SourceSettings* source :
       {&settings.network, &settings.ethtool, &settings.rdma, &settings.disk, &settings.system,
        &settings.gpu, &settings.uncore}) {
    source->enabled = false;
    source->why_off = "left to the first rank on this host";
  }
}

}  // namespace weave::session
