tracklfs_sources(sources ${CMAKE_CURRENT_SOURCE_DIR})
add_library(lfs_cli STATIC ${sources})
target_include_directories(lfs_cli PUBLIC ${PROJECT_SOURCE_DIR}/tools)
target_link_libraries(lfs_cli PUBLIC lfs_device PRIVATE Boost::program_options)
