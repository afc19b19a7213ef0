# A back end for the specs, which is not installed.
add_library(lowered-backend MODULE backend.c)
target_include_directories(lowered-backend PRIVATE ${PROJECT_SOURCE_DIR}/TH)
target_link_libraries(lowered-backend PRIVATE TH)
target_link_options(lowered-backend PRIVATE LINKER:-z,nodelete)
