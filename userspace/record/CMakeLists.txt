# The files that are not cold run for each record while the job runs.
folder_library(
  MAY_INCLUDE base config catalog perfdata symbols cpython emit counters flight
    adapters/common/check_in.h adapters/common/environment.h ../bpf/waits.h
  COLD_SOURCES adapters.cpp capture.cpp child.cpp chosen_transport.cpp container_files.cpp
    diagnose.cpp dump_writer.cpp find_python.cpp job_cgroup.cpp mem_record.cpp merger.cpp output.cpp perf_command.cpp
    packages.cpp perf_options.cpp perf_process.cpp perf_program.cpp permission.cpp plan.cpp
    process_snapshot.cpp ranks.cpp
    record.cpp recorder.cpp rocm_environment.cpp run.cpp
    job_environment.cpp live.cpp opencl_loader.cpp session_socket.cpp size_limit.cpp source_outcome.cpp tracefs.cpp
    uprobes.cpp user.cpp workload.cpp)

if(WITH_BPF)
  embed_bpf_object(waits wait_tracer.cpp)
endif()
