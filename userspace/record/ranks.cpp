#include "record/ranks.h"

#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <string>

#include "base/strings.h"

namespace weave::record {
namespace {

// The environment variables in which one launcher gives the rank in the job, the rank on the host,
// and the number of ranks on the host.
struct Launcher {
  const char* rank;
  const char* local_rank;
  const char* local_count;
};

// The first variable that is set wins. mpirun and torchrun come before Slurm, because they may run
// inside a Slurm job.
constexpr Launcher kLaunchers[] = {
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"},
    {"RANK", "LOCAL_RANK", "LOCAL_WORLD_SIZE"},
    {"PMI_RANK", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"},
    {"PALS_RANKID", "PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE"},
    {"SLURM_PROCID", "SLURM_LOCALID", "SLURM_STEP_TASKS_PER_NODE"},
    {"PMIX_RANK", "PMIX_LOCAL_RANK", "PMIX_LOCAL_SIZE"}};

// Slurm lists the counts of all hosts, as in "8(x2),4", and we take the first.
std::optional<uint32_t> rank_from_environment(const char* Launcher::*variable) {
  for (const Launcher& launcher : kLaunchers) {
    if (const char* value = getenv(launcher.*variable))
      return to_number<uint32_t>({value, strcspn(value, "(,")});
  }
  return std::nullopt;
}

// Returns what "%" and that letter stand for, or nothing if they stand for themselves.
std::optional<std::string> placeholder_value(char letter) {
  switch (letter) {
    case 'h': {
      utsname host{};
      uname(&host);
      return host.nodename;
    }
    case 'r':
      return std::to_string(own_rank().value_or(0));
    case 'p':
      return std::to_string(getpid());
    case '%':
      return "%";
    default:
      return std::nullopt;
  }
}

void expand_placeholders(std::string& path) {
  for (size_t at = 0; (at = path.find('%', at)) != std::string::npos;) {
    const std::optional<std::string> value = placeholder_value(path[at + 1]);
    if (value) path.replace(at, 2, *value);
    at += value ? value->size() : 1;
  }
}

}  // namespace

std::optional<uint32_t> own_rank() { return rank_from_environment(&Launcher::rank); }

uint32_t local_rank_count() {
  return std::max(rank_from_environment(&Launcher::local_count).value_or(1), 1U);
}

void adapt_to_rank(config::Settings& settings) {
  const bool has_file_per_rank = settings.output.find("%r") != std::string::npos;
  expand_placeholders(settings.output);
  expand_placeholders(settings.output_dir);
  if (!has_file_per_rank || rank_from_environment(&Launcher::local_rank).value_or(0) == 0) return;
  for (config::SourceSettings* source :
       {&settings.network, &settings.ethtool, &settings.rdma, &settings.disk, &settings.system,
        &settings.gpu, &settings.uncore}) {
    source->enabled = false;
    source->why_off = "left to the first rank on this host";
  }
}

}  // namespace weave::record
