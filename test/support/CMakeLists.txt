tracklfs_sources(sources ${CMAKE_CURRENT_SOURCE_DIR})
add_library(lfs_test_support STATIC ${sources})
target_include_directories(lfs_test_support PUBLIC ${PROJECT_SOURCE_DIR}/test)
target_link_libraries(lfs_test_support PUBLIC lfs_cli GTest::gtest)
