# The NCCL transport on the emulation of CUDA: once with a stand-in for NCCL, which the specs run,
# and once with NCCL itself, to see that it links.
add_library(THD-nccl-emulated SHARED nccl.c)
add_library(THD-nccl-linked SHARED)
target_link_libraries(THD-nccl-linked PRIVATE ${NCCL_LIBRARY})
foreach(library THD-nccl-emulated THD-nccl-linked)
  target_link_libraries(${library} PRIVATE THDNccl THC-emulated)
  target_link_options(${library} PRIVATE LINKER:-z,nodelete LINKER:--no-undefined)
endforeach()
