# Each folder's CMakeLists.txt lists what the folder may include, and lint enforces that list.

# Shared by both sides.
add_subdirectory(base)
add_subdirectory(config)
add_subdirectory(catalog)
add_subdirectory(perfdata)
add_subdirectory(symbols)
add_subdirectory(cpython)

# Loaded into the job.
add_subdirectory(emit)
add_subdirectory(adapters)

# The recording side.
add_subdirectory(counters)
add_subdirectory(flight)
add_subdirectory(record)
add_subdirectory(doctor)

# The reading side.
add_subdirectory(timeline)
add_subdirectory(import)
add_subdirectory(analysis)
add_subdirectory(tables)
add_subdirectory(memory)
add_subdirectory(report)
add_subdirectory(export)
add_subdirectory(top)

# The front ends.
add_subdirectory(cli)
add_subdirectory(python)
add_subdirectory(examples)
