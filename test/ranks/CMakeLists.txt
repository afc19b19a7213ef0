# The NCCL transport in a job of one rank, which needs no MPI: nccl-alone is for a GPU.
if(TARGET THC)
  add_executable(nccl-alone EXCLUDE_FROM_ALL alone.c)
  target_link_libraries(nccl-alone PRIVATE THDWork THDNccl THC ${NCCL_LIBRARY})
endif()
if(NOT TARGET THC-emulated)
  return()
endif()

# THC on the emulation of CUDA, with a stand-in for NCCL that queues its work there.
add_library(THC-emulated-nccl SHARED nccl.cpp $<TARGET_OBJECTS:THCEmulated>)
target_include_directories(THC-emulated-nccl PRIVATE ../cuda)
target_include_directories(THC-emulated-nccl SYSTEM PRIVATE ${NCCL_INCLUDE_DIR})
target_link_libraries(THC-emulated-nccl PRIVATE THCEmulation)
target_link_options(THC-emulated-nccl PRIVATE LINKER:--wrap=cudaEventRecord,--wrap=cudaEventQuery)

add_executable(nccl-alone-emulated alone.c)
target_link_libraries(nccl-alone-emulated PRIVATE THDWork THDNccl THC-emulated-nccl)

if(TARGET THD)
  add_library(THD-nccl-emulated MODULE)
  target_link_libraries(THD-nccl-emulated PRIVATE THDNccl THD THC-emulated-nccl)
  target_link_options(THD-nccl-emulated PRIVATE LINKER:-z,nodelete LINKER:--no-undefined)
endif()
