tracklfs_sources(sources ${CMAKE_CURRENT_SOURCE_DIR})
add_library(lfs_admin STATIC ${sources})
target_include_directories(lfs_admin PUBLIC ${PROJECT_SOURCE_DIR}/tools)
target_link_libraries(lfs_admin PUBLIC lfs_fuse nlohmann_json::nlohmann_json)
# Apart, each of these small files would spend most of its time on the JSON library.
set_target_properties(lfs_admin PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
