tracklfs_sources(sources ${CMAKE_CURRENT_SOURCE_DIR})
add_executable(lfsctl ${sources})
target_link_libraries(lfsctl PRIVATE lfs_admin lfs_cli lfs_fuse)
# Apart, each of these small files would spend most of its time on the JSON library.
set_target_properties(lfsctl PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
install(TARGETS lfsctl DESTINATION ${CMAKE_INSTALL_BINDIR})
