tracklfs_sources(sources ${CMAKE_CURRENT_SOURCE_DIR})
add_library(lfs_papers STATIC ${sources})
target_include_directories(lfs_papers PUBLIC ${PROJECT_SOURCE_DIR}/bench)
target_link_libraries(lfs_papers PUBLIC lfs_cli lfs_maintenance lfs_open
                      PRIVATE nlohmann_json::nlohmann_json)
target_precompile_headers(lfs_papers REUSE_FROM lfs_headers)
