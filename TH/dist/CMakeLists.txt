# libTHD, for jobs of several processes, and its transport for CUDA. Both are loaded on demand.
option(MOONFLOW_MPI "Build distributed training, if MPI is installed" ON)
set(MPI_CXX_SKIP_MPICXX ON)
if(MOONFLOW_MPI)
  find_package(MPI QUIET COMPONENTS C)
endif()
if(NOT MOONFLOW_MPI OR NOT MPI_C_FOUND)
  message(STATUS "Without MPI (Debian: libopenmpi-dev), a job can have only one rank")
  return()
endif()

function(add_distributed_library name)
  add_library(${name} SHARED ${ARGN})
  target_include_directories(${name} PRIVATE .. ${CMAKE_CURRENT_BINARY_DIR})
  target_compile_options(${name} PRIVATE -O3)
  target_link_libraries(${name} PRIVATE TH MPI::MPI_C Threads::Threads)
  # Its thread and its exit handler outlive the Lua state that loads it.
  target_link_options(${name} PRIVATE LINKER:-z,nodelete LINKER:--no-undefined)
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${MOONFLOW_NATIVE_DIR}
                                           INSTALL_RPATH $ORIGIN)
  install(TARGETS ${name} LIBRARY DESTINATION ${MOONFLOW_INSTALL_NATIVE}/torch COMPONENT runtime)
endfunction()

set(header ${CMAKE_CURRENT_SOURCE_DIR}/THD.h)
set(declarations ${CMAKE_CURRENT_BINARY_DIR}/declarations.inc)
add_custom_command(
  OUTPUT ${declarations}
  COMMAND ${CMAKE_COMMAND} -DCOMPILER=${CMAKE_C_COMPILER} -DINCLUDE=. -DHEADER=${header}
          -DOUTPUT=${declarations} -P ${PROJECT_SOURCE_DIR}/tools/declarations.cmake
  DEPENDS ${header} ${PROJECT_SOURCE_DIR}/tools/declarations.cmake)
add_distributed_library(THD host.c protocol.c queue.c work.c ${declarations})

# What keeps mpirun to this machine. A sanitizer's library cannot be loaded into another's program.
add_library(THD-loopback MODULE loopback.c)
target_compile_options(THD-loopback PRIVATE -fno-sanitize=all)
target_link_options(THD-loopback PRIVATE -fno-sanitize=all)
set_target_properties(THD-loopback PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${MOONFLOW_NATIVE_DIR})
install(TARGETS THD-loopback LIBRARY DESTINATION ${MOONFLOW_INSTALL_NATIVE}/torch COMPONENT runtime)

if(NOT MOONFLOW_HAS_CUDA)
  return()
endif()
set(hints ${NCCL_ROOT} $ENV{NCCL_ROOT} ${CUDAToolkit_LIBRARY_DIR}/..)
find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${hints} ${CUDAToolkit_INCLUDE_DIRS} PATH_SUFFIXES include)
find_library(NCCL_LIBRARY NAMES libnccl.so.2 HINTS ${hints} PATH_SUFFIXES lib lib64)
if(NOT NCCL_INCLUDE_DIR OR NOT NCCL_LIBRARY)
  message(STATUS "Without NCCL (set NCCL_ROOT to its folder), CUDA tensors travel through the host")
  return()
endif()
add_library(THDNccl OBJECT nccl.c)
target_include_directories(THDNccl PUBLIC .. ${PROJECT_SOURCE_DIR}/THC/include)
target_include_directories(THDNccl SYSTEM PUBLIC ${NCCL_INCLUDE_DIR} ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(THDNccl PUBLIC THD TH MPI::MPI_C Threads::Threads)
if(TARGET THC)
  add_distributed_library(THD-nccl)
  target_link_libraries(THD-nccl PRIVATE THDNccl THC ${NCCL_LIBRARY})
endif()
if(TARGET THC-emulated)
  add_subdirectory(${PROJECT_SOURCE_DIR}/test/ranks ${PROJECT_BINARY_DIR}/test/ranks)
endif()
