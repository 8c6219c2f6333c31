tracklfs_command(mklfs ${CMAKE_INSTALL_SBINDIR} lfs_cli lfs_open)
add_custom_command(TARGET mklfs POST_BUILD
                   COMMAND ${CMAKE_COMMAND} -E create_symlink mklfs mkfs.lfs
                   WORKING_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
install(FILES ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/mkfs.lfs DESTINATION ${CMAKE_INSTALL_SBINDIR})
