# Finds CUDA, cuBLAS and cuDNN, and sets MOONFLOW_HAS_CUDA. Defines the targets CUDA::cudart,
# CUDA::cublas and CUDA::cublasLt. pip's copies of cuBLAS and cuDNN will do: give their folders,
# which hold include and lib, as CUBLAS_ROOT and CUDNN_ROOT.

function(lacks_cuda what)
  if(MOONFLOW_CUDA_HOST OR (MOONFLOW_CUDA AND NOT MOONFLOW_CUDA STREQUAL AUTO))
    message(FATAL_ERROR "The CUDA back end needs ${what}")
  endif()
  message(STATUS "Building without CUDA, which needs ${what}")
endfunction()

find_package(CUDAToolkit 12 QUIET)
if(NOT CUDAToolkit_FOUND OR NOT CUDAToolkit_NVCC_EXECUTABLE)
  lacks_cuda("nvcc, of CUDA 12 or later")
  return()
endif()

# The toolkit's own cuBLAS comes first. CMake does not see pip's, whose names all have a version.
get_filename_component(own "${CUDA_cublas_LIBRARY}" DIRECTORY)
set(hints ${own}/.. ${CUBLAS_ROOT} $ENV{CUBLAS_ROOT})
find_path(CUBLAS_INCLUDE_DIR cublasLt.h HINTS ${CUDAToolkit_INCLUDE_DIRS} ${hints}
          PATH_SUFFIXES include)
foreach(name cublas cublasLt)
  find_library(CUBLAS_${name}_LIBRARY NAMES lib${name}.so.${CUDAToolkit_VERSION_MAJOR}
               HINTS ${hints} PATH_SUFFIXES lib lib64)
  if(CUBLAS_${name}_LIBRARY AND NOT TARGET CUDA::${name})
    add_library(CUDA::${name} SHARED IMPORTED)
    set_target_properties(CUDA::${name} PROPERTIES IMPORTED_LOCATION ${CUBLAS_${name}_LIBRARY})
  endif()
endforeach()
if(NOT CUBLAS_INCLUDE_DIR OR NOT TARGET CUDA::cublas OR NOT TARGET CUDA::cublasLt)
  lacks_cuda("cuBLAS ${CUDAToolkit_VERSION_MAJOR}: set CUBLAS_ROOT to its folder")
  return()
endif()
# Last, since pip's folder also has some headers of a runtime, which need not be nvcc's.
list(APPEND CUDAToolkit_INCLUDE_DIRS ${CUBLAS_INCLUDE_DIR})

set(hints ${CUDNN_ROOT} $ENV{CUDNN_ROOT} ${CUDAToolkit_LIBRARY_DIR}/..)
find_path(CUDNN_INCLUDE_DIR cudnn_graph.h HINTS ${hints} ${CUDAToolkit_INCLUDE_DIRS} PATH_SUFFIXES include)
find_library(CUDNN_LIBRARY NAMES libcudnn.so.9 HINTS ${hints} PATH_SUFFIXES lib lib64)
if(NOT CUDNN_INCLUDE_DIR OR NOT CUDNN_LIBRARY)
  lacks_cuda("cuDNN 9: set CUDNN_ROOT to its folder")
  return()
endif()

include(CheckLanguage)
check_language(CXX)
if(NOT CMAKE_CXX_COMPILER)
  lacks_cuda("a C++ compiler")
  return()
endif()

enable_language(CXX)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_FLAGS_RELEASE -O2)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)

if(MOONFLOW_CUDA)
  # For the GPUs of this machine. With none, machine code for the A100's generation and the H100's,
  # and PTX that the driver compiles for any other GPU that CUDA 13 knows.
  if(NOT CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
                    OUTPUT_VARIABLE listed RESULT_VARIABLE status ERROR_QUIET)
    string(REGEX MATCHALL "[0-9]+\\.[0-9]" found "${listed}")
    if(NOT status EQUAL 0 OR NOT found)
      set(found 75-virtual 80-real 90)
      message(STATUS "With no GPU in sight, CMAKE_CUDA_ARCHITECTURES is ${found}")
    endif()
    list(REMOVE_DUPLICATES found)
    string(REPLACE "." "" found "${found}")
    set(CMAKE_CUDA_ARCHITECTURES "${found}" CACHE STRING "The GPUs to build for, such as 80;90")
  endif()

  # An nvcc that rejects the C++ compiler or the GPU must not stop a build for the CPU.
  if(NOT DEFINED ENV{CUDACXX})
    set(ENV{CUDACXX} ${CUDAToolkit_NVCC_EXECUTABLE})
  endif()
  if(MOONFLOW_CUDA STREQUAL AUTO)
    if(CMAKE_CUDA_ARCHITECTURES)
      set(ENV{CUDAARCHS} "${CMAKE_CUDA_ARCHITECTURES}")
    endif()
    check_language(CUDA)
    if(NOT CMAKE_CUDA_COMPILER)
      unset(CMAKE_CUDA_COMPILER CACHE)
      lacks_cuda("an nvcc that works here: -DMOONFLOW_CUDA=ON shows why this one does not")
      return()
    endif()
  endif()

  enable_language(CUDA)
  set(CMAKE_CUDA_STANDARD 17)
  set(CMAKE_CUDA_FLAGS_RELEASE -O2)
  set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
  set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
endif()
set(MOONFLOW_HAS_CUDA ON)
