# THC's own sources, compiled for the CPU against the emulation. Nothing here is installed.
if(MOONFLOW_CUDA_HOST)
  # The low limits make small tensors take the paths that huge ones take on a GPU. A misaligned
  # vector load faults there, and so it does here.
  add_library(THCEmulatedSettings INTERFACE)
  target_include_directories(THCEmulatedSettings INTERFACE emulation/include)
  target_compile_definitions(THCEmulatedSettings INTERFACE THC_EMULATED=true THC_NARROW_LIMIT=600
                                                           THC_MOST_SCORES=2000 THC_MOST_CONVOLVED=30000)
  target_compile_options(THCEmulatedSettings INTERFACE -O1 -fno-strict-aliasing -Wno-unknown-pragmas)
  target_link_libraries(THCEmulatedSettings INTERFACE THCSettings)

  file(GLOB emulation CONFIGURE_DEPENDS emulation/*.cpp)
  set(kernels)
  foreach(source ${THC_KERNEL_SOURCES})
    get_filename_component(name ${source} NAME_WE)
    file(CONFIGURE OUTPUT kernels/${name}.cpp CONTENT "#include \"${source}\"\n")
    list(APPEND kernels ${CMAKE_CURRENT_BINARY_DIR}/kernels/${name}.cpp)
  endforeach()
  add_library(THC-emulated SHARED ${kernels} ${THC_HOST_SOURCES} ${emulation})
  add_dependencies(THC-emulated THCDeclarations)
  target_link_libraries(THC-emulated PUBLIC TH PRIVATE THCEmulatedSettings)
endif()

# The cases, as cuda-cases for a GPU and as cuda-cases-emulated. Neither is built unless asked for.
file(GLOB cases CONFIGURE_DEPENDS cases/*.cpp)
add_library(THCCases OBJECT EXCLUDE_FROM_ALL ${cases})
target_include_directories(THCCases PRIVATE . ${PROJECT_BINARY_DIR}/include
                           $<TARGET_PROPERTY:THCSettings,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_options(THCCases PRIVATE -O0)
foreach(variant "" -emulated)
  if(TARGET THC${variant})
    add_executable(cuda-cases${variant} EXCLUDE_FROM_ALL $<TARGET_OBJECTS:THCCases>)
    target_link_libraries(cuda-cases${variant} PRIVATE THC${variant} Threads::Threads ${CMAKE_DL_LIBS})
  endif()
endforeach()
