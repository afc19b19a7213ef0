# The cases, as cuda-cases for a GPU and as cuda-cases-emulated. They are built only when asked for.
file(GLOB cases CONFIGURE_DEPENDS cases/*.cpp)
add_library(THCCases OBJECT EXCLUDE_FROM_ALL ${cases})
target_include_directories(THCCases PRIVATE . ${PROJECT_BINARY_DIR}/include
                           $<TARGET_PROPERTY:THCSettings,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_options(THCCases PRIVATE -O0)

function(add_cases name library)
  add_executable(${name} EXCLUDE_FROM_ALL $<TARGET_OBJECTS:THCCases>)
  target_link_libraries(${name} PRIVATE ${library} Threads::Threads ${CMAKE_DL_LIBS})
endfunction()

if(TARGET THC)
  add_cases(cuda-cases THC)

  file(GLOB null CONFIGURE_DEPENDS null/*.cpp)
  add_library(null-device MODULE EXCLUDE_FROM_ALL ${null})
  set_target_properties(null-device PROPERTIES CXX_VISIBILITY_PRESET default)
  target_compile_definitions(null-device PRIVATE
                             NULL_DEVICE_DESCRIPTION="${CMAKE_CURRENT_SOURCE_DIR}/null/h100.json")
  target_link_options(null-device PRIVATE LINKER:--no-as-needed)
  target_link_libraries(null-device PRIVATE THCSettings ${CMAKE_DL_LIBS})

  # cuDNN compiles kernels only if it finds a driver, for which the toolkit's stub will do.
  find_library(CUDA_DRIVER_STUB cuda HINTS ${CUDAToolkit_LIBRARY_DIR} PATH_SUFFIXES stubs NO_DEFAULT_PATH)
  if(CUDA_DRIVER_STUB)
    file(CREATE_LINK ${CUDA_DRIVER_STUB} ${CMAKE_CURRENT_BINARY_DIR}/libdriver-stub.so SYMBOLIC)
  endif()
endif()
if(NOT MOONFLOW_CUDA_HOST)
  return()
endif()

# THC's own sources, compiled for the CPU against the emulation. The low limits make small tensors
# take the paths that huge ones take on a GPU. A misaligned vector load faults there, and so here.
add_library(THCEmulation INTERFACE)
target_include_directories(THCEmulation INTERFACE emulation/include)
target_compile_definitions(THCEmulation INTERFACE THC_EMULATED=true THC_NARROW_LIMIT=600
                                                  THC_HELD=2 THC_MOST_SCORES=2000 THC_MOST_CONVOLVED=30000
                                                  THC_LEAST_PADDED=3)
target_compile_options(THCEmulation INTERFACE -O1 -fno-strict-aliasing -Wno-unknown-pragmas)
target_link_libraries(THCEmulation INTERFACE THCSettings TH PkgConfig::OpenBLAS ${CMAKE_DL_LIBS})
set(aligned -fsanitize=alignment -fsanitize-undefined-trap-on-error)

# A file's ending chooses its compiler, so each file of kernels gets a wrapper.
file(GLOB sources CONFIGURE_DEPENDS emulation/*.cpp)
foreach(source ${THC_KERNEL_SOURCES})
  get_filename_component(name ${source} NAME)
  set(wrapper ${CMAKE_CURRENT_BINARY_DIR}/kernels/${name}.cpp)
  file(CONFIGURE OUTPUT ${wrapper} CONTENT "#include \"${source}\"\n")
  set_property(SOURCE ${wrapper} PROPERTY COMPILE_OPTIONS ${aligned})
  list(APPEND sources ${wrapper})
endforeach()
add_library(THCEmulated OBJECT ${sources} ${THC_HOST_SOURCES})
add_dependencies(THCEmulated THCDeclarations)
target_link_libraries(THCEmulated PRIVATE THCEmulation)

add_library(THC-emulated SHARED $<TARGET_OBJECTS:THCEmulated>)
target_link_libraries(THC-emulated PUBLIC TH PRIVATE THCEmulation)
add_cases(cuda-cases-emulated THC-emulated)

# The same with a fault put into one file, which tools/test-cuda-host expects the cases to find.
add_custom_target(cuda-mutants)
function(add_mutant name file right wrong)
  set(source ${PROJECT_SOURCE_DIR}/THC/${file})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  file(READ ${source} text)
  string(REPLACE "${right}" "${wrong}" mutated "${text}")
  if(mutated STREQUAL text)
    message(SEND_ERROR "The mutant ${name} needs THC/${file} to contain: ${right}")
  endif()
  file(CONFIGURE OUTPUT mutants/${name}.cpp CONTENT "@mutated@" @ONLY)
  add_library(THC-${name} MODULE EXCLUDE_FROM_ALL ${CMAKE_CURRENT_BINARY_DIR}/mutants/${name}.cpp
              "$<FILTER:$<TARGET_OBJECTS:THCEmulated>,EXCLUDE,/${file}>")
  target_link_libraries(THC-${name} PRIVATE THCEmulation)
  set_target_properties(THC-${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY mutants)
  add_dependencies(cuda-mutants THC-${name})
endfunction()

add_mutant(removed-barrier kernels/sort.cu "__syncthreads();\n    sortTile" "sortTile")
add_mutant(wrong-leading-dimension libraries/cublas.cpp "CUBLAS_OP_N, rowPitch(x)"
           "CUBLAS_OP_N, x.size[2]")
add_mutant(write-out-of-bounds kernels/dropout.cu "store(to, run, 0, values);"
           "FOR_RUN(j) to[run.at[0] + j] = values[j];")
add_mutant(narrow-sums libraries/cublas.cpp CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION
           CUBLAS_DEFAULT_MATH)
add_mutant(cached-workspace runtime/backend.cpp
           "cuda.takeWorkspace = takeWorkspace;\n  cuda.giveBack = giveBack;" "")
add_mutant(early-reuse runtime/stream.cpp "other == stream) continue" "other != stream) continue")
add_mutant(unrehearsed-sum libraries/engines.cpp "(Job::ADDS | Job::RECTIFIES)" Job::RECTIFIES)
add_mutant(trusted-relu libraries/cublaslt.cpp "bool keeps = beginsWithNan(out);" "bool keeps = true;")
add_mutant(no-turns runtime/turns.cpp "return !isUnderWay(rival, device);" "return isUnderWay(rival, device) | 1;")
