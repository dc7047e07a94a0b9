include(CMakePackageConfigHelpers)

get_property(libraries GLOBAL PROPERTY CREDENCE_LIBRARIES)
install(TARGETS ${libraries} EXPORT Credence ARCHIVE DESTINATION lib INCLUDES DESTINATION include)
install(DIRECTORY models datasets training DESTINATION include/credence FILES_MATCHING PATTERN *.h PATTERN cuda EXCLUDE)
install(EXPORT Credence NAMESPACE Credence:: FILE CredenceTargets.cmake DESTINATION lib/cmake/Credence)
configure_file(cmake/CredenceConfig.cmake.in CredenceConfig.cmake @ONLY)
write_basic_package_version_file(CredenceConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/Dependencies.cmake ${PROJECT_BINARY_DIR}/CredenceConfig.cmake
              ${PROJECT_BINARY_DIR}/CredenceConfigVersion.cmake DESTINATION lib/cmake/Credence)
install(DIRECTORY docs DESTINATION share/doc/credence)
install(FILES README.md CHANGELOG.md DESTINATION share/doc/credence)

if(TARGET credence)
  # It finds its libraries in the environment that it is unpacked into, or else where it was built.
  set_target_properties(credence PROPERTIES INSTALL_RPATH $ORIGIN/../lib INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS credence DESTINATION bin)
  file(WRITE ${PROJECT_BINARY_DIR}/completion "source <(credence completion bash)\n")
  install(FILES ${PROJECT_BINARY_DIR}/completion DESTINATION share/bash-completion/completions RENAME credence)
endif()

if(TARGET credence-mpi)
  set_target_properties(credence-mpi PROPERTIES INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS credence-mpi DESTINATION lib)
endif()

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_FILE_NAME credence-${PROJECT_VERSION}-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Models that answer with a distribution")
include(CPack)
