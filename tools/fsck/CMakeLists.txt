tracklfs_sources(sources ${CMAKE_CURRENT_SOURCE_DIR})
add_executable(fsck.lfs ${sources})
target_link_libraries(fsck.lfs PRIVATE lfs_cli lfs_cleaner)
install(TARGETS fsck.lfs DESTINATION ${CMAKE_INSTALL_SBINDIR})
