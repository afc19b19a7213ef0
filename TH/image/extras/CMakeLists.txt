# libTHCodecs, which libTH loads from its own folder when a picture first needs it.
add_library(THCodecs MODULE exif.c extras.c gif.c tiff.c webp.c)
target_include_directories(THCodecs PRIVATE ../..)
target_link_libraries(THCodecs PRIVATE TH PkgConfig::EXIF PkgConfig::GIF PkgConfig::TIFF
                                       PkgConfig::WebP PkgConfig::WebPDemux)
target_link_options(THCodecs PRIVATE LINKER:--no-undefined)
set_target_properties(THCodecs PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${MOONFLOW_NATIVE_DIR}
                                          INSTALL_RPATH $ORIGIN)
install(TARGETS THCodecs LIBRARY DESTINATION ${MOONFLOW_INSTALL_NATIVE}/torch COMPONENT runtime)
