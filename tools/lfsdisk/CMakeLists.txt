tracklfs_sources(sources ${CMAKE_CURRENT_SOURCE_DIR})
add_executable(lfsdisk ${sources})
target_link_libraries(lfsdisk PRIVATE lfs_cli lfs_raid lfs_journal PkgConfig::fuse3
                                      nlohmann_json::nlohmann_json)
install(TARGETS lfsdisk DESTINATION ${CMAKE_INSTALL_BINDIR})
