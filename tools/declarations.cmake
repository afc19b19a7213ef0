# Preprocesses every header in INCLUDE/TH with COMPILER, and writes the result to OUTPUT as a C string.
file(GLOB headers ${INCLUDE}/TH/*.h)
list(TRANSFORM headers PREPEND "#include \"")
list(JOIN headers "\"\n" source)
file(WRITE ${OUTPUT}.c "${source}\"\n")
execute_process(COMMAND ${COMPILER} -E -P -DTH_FFI -I${INCLUDE} ${OUTPUT}.c
                OUTPUT_VARIABLE text RESULT_VARIABLE status)
if(NOT status EQUAL 0)
  message(FATAL_ERROR "TH's headers could not be preprocessed")
endif()
string(REPLACE "\n" "\\n\"\n\"" text "${text}")
file(WRITE ${OUTPUT} "\"${text}\"\n")
