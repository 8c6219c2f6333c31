tracklfs_sources(sources ${CMAKE_CURRENT_SOURCE_DIR})
add_library(lfs_specimen STATIC ${sources})
target_compile_options(lfs_specimen PRIVATE -O1)
target_link_libraries(lfs_specimen PUBLIC lfs_crash_simulator)
