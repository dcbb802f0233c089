# Only change_filter, relay, rings and sampler run for each record while the job runs.
folder_library(
  MAY_INCLUDE base config catalog perfdata symbols emit counters
    adapters/common/check_in.h adapters/common/environment.h
  COLD_SOURCES adapters.cpp capture.cpp child.cpp chosen_transport.cpp container_files.cpp
    diagnose.cpp mem_record.cpp output.cpp perf_command.cpp perf_options.cpp perf_process.cpp
    permission.cpp ranks.cpp record.cpp recorder.cpp run.cpp session_socket.cpp source_outcome.cpp
    tracefs.cpp uprobes.cpp user.cpp workload.cpp)
