tracklfs_sources(sources ${CMAKE_CURRENT_SOURCE_DIR})
add_library(lfs_specimen STATIC ${sources})
target_precompile_headers(lfs_specimen REUSE_FROM lfs_headers)
target_link_libraries(lfs_specimen PUBLIC lfs_crash_simulator)
