# Leads find_package(Torch) to Moonflow's files. LuaRocks leaves it behind when it removes them.
get_filename_component(Torch_INSTALL_PREFIX "${CMAKE_CURRENT_LIST_DIR}/../../.." REALPATH)
include("${Torch_INSTALL_PREFIX}/lib/lua/5.1/torch/torch7/cmake/TorchRock.cmake")
