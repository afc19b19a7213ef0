# Preprocesses HEADER with COMPILER and the folder INCLUDE, and writes it to OUTPUT as a C string.
execute_process(COMMAND ${COMPILER} -E -P -w -DTH_FFI -I${INCLUDE} ${HEADER}
                OUTPUT_VARIABLE text RESULT_VARIABLE status)
if(NOT status EQUAL 0)
  message(FATAL_ERROR "TH's headers could not be preprocessed")
endif()
string(REPLACE "\n" "\\n\"\n\"" text "${text}")
file(WRITE ${OUTPUT} "\"${text}\"\n")
