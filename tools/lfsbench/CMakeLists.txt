tracklfs_sources(sources ${CMAKE_CURRENT_SOURCE_DIR})
add_executable(lfsbench ${sources})
target_link_libraries(lfsbench PRIVATE lfs_admin lfs_papers PkgConfig::sqlite
                                       nlohmann_json::nlohmann_json)
install(TARGETS lfsbench)
