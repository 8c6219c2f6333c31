tracklfs_sources(sources ${CMAKE_CURRENT_SOURCE_DIR})
add_executable(mklfs ${sources})
target_link_libraries(mklfs PRIVATE lfs_cli lfs_cleaner)
add_custom_command(TARGET mklfs POST_BUILD
                   COMMAND ${CMAKE_COMMAND} -E create_symlink mklfs mkfs.lfs
                   WORKING_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
install(TARGETS mklfs DESTINATION ${CMAKE_INSTALL_SBINDIR})
install(FILES ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/mkfs.lfs DESTINATION ${CMAKE_INSTALL_SBINDIR})
