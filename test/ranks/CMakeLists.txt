# The NCCL transport on the emulation of CUDA, with a stand-in for NCCL.
add_library(THD-nccl-emulated MODULE nccl.c)
target_link_libraries(THD-nccl-emulated PRIVATE THDNccl THC-emulated)
target_link_options(THD-nccl-emulated PRIVATE LINKER:-z,nodelete LINKER:--no-undefined)
