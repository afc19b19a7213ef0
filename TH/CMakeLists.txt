# TH/TH.h includes every other public header.
file(GLOB includes RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/include CONFIGURE_DEPENDS include/TH/*.h)
list(TRANSFORM includes REPLACE "(.+)" "#include \"\\1\"")
list(JOIN includes "\n" includes)
configure_file(${PROJECT_SOURCE_DIR}/cmake/TH.h.in ${PROJECT_BINARY_DIR}/include/TH/TH.h @ONLY)

# What every part of TH is compiled with. Integers wrap around, as tensors promise, and maths
# functions set neither errno nor traps, so that loops over them vectorise.
add_library(THSettings INTERFACE)
target_include_directories(THSettings INTERFACE include .)
target_compile_options(THSettings INTERFACE -fwrapv -fno-math-errno -fno-trapping-math
                                            -fno-semantic-interposition)
# Clang warns of each `omp simd` loop that it leaves scalar, such as an integer power's.
target_compile_options(THSettings INTERFACE $<$<COMPILE_LANG_AND_ID:C,Clang>:-Wno-pass-failed>)
target_link_libraries(THSettings INTERFACE OpenMP::OpenMP_C Threads::Threads PkgConfig::OpenBLAS)

file(GLOB sources CONFIGURE_DEPENDS core/*.c engine/*.c ops/*.c autograd/*.c global/*.c graph/*.c
     graph/passes/*.c cpu/*.c io/*.c image/*.c threads/*.c)
add_library(TH SHARED ${sources})
target_include_directories(TH PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(TH PRIVATE THSettings PkgConfig::JPEG PkgConfig::PNG PkgConfig::Zlib)
# Unloading the library under live OpenMP threads, as LuaJIT would at exit, crashes.
target_link_options(TH PRIVATE LINKER:-z,nodelete LINKER:-Bsymbolic-functions LINKER:--no-undefined)
set_target_properties(TH PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${MOONFLOW_NATIVE_DIR})

# An op on a small tensor is mostly calls to small checks in other files, which this inlines.
if(MOONFLOW_LTO)
  include(CheckIPOSupported)
  check_ipo_supported(RESULT supported)
  set_target_properties(TH PROPERTIES INTERPROCEDURAL_OPTIMIZATION ${supported})
endif()

if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set(isas ${MOONFLOW_ISAS})
  if(SLEEF_LIBRARY)
    target_compile_definitions(THSettings INTERFACE THCPU_HAS_SLEEF)
    # Programs must name it too, or their -lm adds glibc's libmvec for the same functions, which
    # makes SLEEF crash as it loads.
    target_link_libraries(TH PRIVATE ${SLEEF_LIBRARY}
                          INTERFACE -Wl,--push-state,--no-as-needed,${SLEEF_LIBRARY},--pop-state)
  endif()
endif()
target_link_libraries(TH PRIVATE m ${CMAKE_DL_LIBS})

# The kernels are built once for each element type and instruction set: see cpu/typed/real.h.
set(flags_avx2 -mavx2 -mfma -mf16c -mtune=skylake)
set(flags_avx512 -mfma -mf16c -mavx512f -mavx512dq -mavx512bw -mavx512vl -mprefer-vector-width=512)

function(add_kernels type isa)
  add_library(TH_${type}_${isa} OBJECT ${ARGN})
  target_compile_definitions(TH_${type}_${isa} PRIVATE THCPU_TYPE_${type} THCPU_VARIANT=${type}_${isa})
  target_compile_options(TH_${type}_${isa} PRIVATE -O3 -ffp-contract=fast ${flags_${isa}})
  target_link_libraries(TH_${type}_${isa} PRIVATE THSettings)
  target_sources(TH PRIVATE $<TARGET_OBJECTS:TH_${type}_${isa}>)
endfunction()

file(GLOB typed CONFIGURE_DEPENDS cpu/typed/*.c)
file(GLOB floating CONFIGURE_DEPENDS cpu/floating/*.c)
file(GLOB ofFloats CONFIGURE_DEPENDS cpu/narrow/*.c cpu/quantized/*.c)
foreach(type byte char short int long)
  add_kernels(${type} baseline ${typed})
endforeach()
foreach(isa baseline ${isas})
  add_kernels(float ${isa} ${typed} ${floating} ${ofFloats})
  add_kernels(double ${isa} ${typed} ${floating})
  set_property(SOURCE cpu/backend.c APPEND PROPERTY COMPILE_DEFINITIONS THCPU_HAS_${isa})
endforeach()

# The loops over pictures of bytes gain little from AVX-512, so its processors run those for AVX2.
list(FILTER isas INCLUDE REGEX avx2)
list(FILTER flags_avx2 EXCLUDE REGEX mtune)
foreach(isa baseline ${isas})
  add_library(TH_pixels_${isa} OBJECT image/kernels/pixels.c)
  target_compile_definitions(TH_pixels_${isa} PRIVATE THBYTES_TABLE=THBytes_${isa})
  target_compile_options(TH_pixels_${isa} PRIVATE -O3 -ffp-contract=off ${flags_${isa}})
  target_link_libraries(TH_pixels_${isa} PRIVATE THSettings)
  target_sources(TH PRIVATE $<TARGET_OBJECTS:TH_pixels_${isa}>)
  set_property(SOURCE image/bytes.c APPEND PROPERTY COMPILE_DEFINITIONS THCPU_HAS_${isa})
endforeach()

add_subdirectory(image/extras)

add_executable(th-opt ${PROJECT_SOURCE_DIR}/tools/th-opt.c)
target_link_libraries(th-opt PRIVATE TH)
set_target_properties(th-opt PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin
                                        INSTALL_RPATH $ORIGIN/../lib/lua/5.1/torch)
