include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/warptally)
install(TARGETS warptally warptally_device EXPORT warptally
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
# The library has no public dependency, so its exported targets are the whole package file.
install(EXPORT warptally NAMESPACE warptally:: FILE warptallyConfig.cmake
        DESTINATION ${package_folder})
write_basic_package_version_file(warptallyConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/warptallyConfigVersion.cmake DESTINATION ${package_folder})
