tracklfs_sources(sources ${CMAKE_CURRENT_SOURCE_DIR})
add_library(lfs_crash_simulator STATIC ${sources})
target_include_directories(lfs_crash_simulator PUBLIC ${PROJECT_SOURCE_DIR}/test)
target_link_libraries(lfs_crash_simulator PUBLIC lfs_check lfs_maintenance lfs_open lfs_fallible_drive)
