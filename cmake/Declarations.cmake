# Usage: add_declarations(HEADER [DEPENDENCY...])
# Preprocesses a header into one string for ffi.cdef, in the file that `declarations` then names.
function(add_declarations header)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/declarations.inc)
  set(script ${PROJECT_SOURCE_DIR}/tools/declarations.cmake)
  get_filename_component(header ${header} ABSOLUTE)
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -DCOMPILER=${CMAKE_C_COMPILER} -DINCLUDE=${PROJECT_SOURCE_DIR}/TH/include
            -DHEADER=${header} -DOUTPUT=${output} -P ${script}
    DEPENDS ${header} ${script} ${ARGN})
  set(declarations ${output} PARENT_SCOPE)
endfunction()
