tracklfs_sources(sources ${CMAKE_CURRENT_SOURCE_DIR})
add_library(lfs_papers STATIC ${sources})
target_link_libraries(lfs_papers PUBLIC lfs_cli lfs_cleaner lfs_raid
                      PRIVATE nlohmann_json::nlohmann_json)
