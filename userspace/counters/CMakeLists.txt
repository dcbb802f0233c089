# source_list.cpp lists every source. A new file in this folder or in sources/ is built without an
# edit here, unless it is a plugin.
#
# The cold files either run only while sources are opened, or do next to nothing between system
# calls. The files that parse or copy values at each sampling tick are fully optimised.
folder_library(
  MAY_INCLUDE base config catalog perfdata/side_format.h
    adapters/common/environment.h adapters/cuda/cupti_library.h adapters/rocm/counting.h
    adapters/rocm/libraries.h ../bpf/processes.h
  SUBFOLDERS sources
  COLD_SOURCES amd_counters.cpp meter.cpp provider.cpp serve.cpp source_list.cpp source_set.cpp
    sources/hsmp.cpp sources/kfd.cpp sources/plugins.cpp sources/pmu_event.cpp
    sources/served_gpus.cpp sources/simulated_gpus.cpp sources/source.cpp sources/uncore.cpp
    sources/uncore_diagnosis.cpp sources/uncore_table.cpp gpu_choice.cpp sources/installed_gpus.cpp)
target_sources(weave_counters_cold PRIVATE ../adapters/rocm/libraries.cpp)

if(WITH_BPF)
  embed_bpf_object(processes sources/processes_bpf.cpp)
  set_source_files_properties(sources/bpf_programs.cpp PROPERTIES COMPILE_DEFINITIONS WEAVE_WITH_BPF)
  target_link_libraries(weave_counters PUBLIC PkgConfig::BPF)
endif()

if(WITH_LIBPERF)
  set_source_files_properties(sources/pmu_event.cpp PROPERTIES
    COMPILE_DEFINITIONS WEAVE_LIBPERF COMPILE_OPTIONS "-idirafter;${LIBPERF_INCLUDE}")
  target_link_libraries(weave_counters PUBLIC ${LIBPERF})
endif()

# Each of these is one file of sources/plugins/.
add_source_plugin(weave-source-nvml nvml ${plugin_folder} counters/sources/plugins/nvml_library.cpp)
if(WITH_ROCM)
  add_rocm_source_plugin(weave-source-rocm ${plugin_folder} rocm_sdk)
endif()
if(WITH_CUDA)
  add_cuda_source_plugin(weave-source-cuda ${plugin_folder} cuda_headers)
endif()
