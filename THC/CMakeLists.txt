add_declarations(include/THC/THC.h)
add_custom_target(THCDeclarations DEPENDS ${declarations})

# What THC's sources are compiled with, here and for the emulation in test/cuda.
add_library(THCSettings INTERFACE)
target_include_directories(THCSettings INTERFACE include . ${CMAKE_CURRENT_BINARY_DIR}
                                                 ${PROJECT_SOURCE_DIR}/TH ${PROJECT_SOURCE_DIR}/TH/include)
target_include_directories(THCSettings SYSTEM INTERFACE ${CUDAToolkit_INCLUDE_DIRS} ${CUDNN_INCLUDE_DIR})
target_link_libraries(THCSettings INTERFACE Threads::Threads ${CUDNN_LIBRARY} CUDA::cublasLt)
# TH keeps pointers to the back end for as long as the process lives.
target_link_options(THCSettings INTERFACE LINKER:-z,nodelete LINKER:--no-undefined)

file(GLOB host CONFIGURE_DEPENDS runtime/*.cpp libraries/*.cpp kernels/*.cpp)
file(GLOB kernels CONFIGURE_DEPENDS kernels/*.cu)
set(THC_HOST_SOURCES ${host} PARENT_SCOPE)
set(THC_KERNEL_SOURCES ${kernels} PARENT_SCOPE)

if(MOONFLOW_CUDA)
  add_library(THC SHARED ${kernels} ${host})
  add_dependencies(THC THCDeclarations)
  target_compile_definitions(THC PRIVATE THC_EMULATED=false)
  target_compile_options(THC PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--extended-lambda
                                     $<$<BOOL:${MOONFLOW_WERROR}>:--Werror=all-warnings>>)
  target_include_directories(THC PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
  target_link_libraries(THC PUBLIC TH PRIVATE THCSettings CUDA::cudart CUDA::cublas)
  set_target_properties(THC PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${MOONFLOW_NATIVE_DIR}
                                       INSTALL_RPATH $ORIGIN)
  install(TARGETS THC LIBRARY DESTINATION ${MOONFLOW_INSTALL_NATIVE}/torch COMPONENT runtime)
  install(DIRECTORY include/THC DESTINATION include COMPONENT development)
endif()
