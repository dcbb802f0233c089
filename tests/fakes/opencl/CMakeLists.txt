add_library(fake-amd-opencl MODULE amd_runtime.cpp)
target_link_libraries(fake-amd-opencl PRIVATE opencl_headers)
set_target_properties(fake-amd-opencl PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(opencl-unloading-loader unloading_loader.cpp)
target_link_libraries(opencl-unloading-loader PRIVATE opencl_headers OpenCL::OpenCL)

add_executable(opencl-scenes ../../programs/opencl_scenes.cpp)
target_link_libraries(opencl-scenes PRIVATE opencl_headers OpenCL::OpenCL)
