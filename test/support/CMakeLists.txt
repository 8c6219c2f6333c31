# Apart from the rest, since the fuzzers need it without GoogleTest.
add_library(lfs_fallible_drive STATIC fallible_drive.cpp)
target_include_directories(lfs_fallible_drive PUBLIC ${PROJECT_SOURCE_DIR}/test)
target_link_libraries(lfs_fallible_drive PUBLIC lfs_device)

tracklfs_sources(sources ${CMAKE_CURRENT_SOURCE_DIR})
list(FILTER sources EXCLUDE REGEX "/fallible_drive\\.cpp$")
add_library(lfs_test_support STATIC ${sources})
target_include_directories(lfs_test_support PUBLIC ${PROJECT_SOURCE_DIR}/test)
target_link_libraries(lfs_test_support PUBLIC lfs_cli lfs_fallible_drive GTest::gtest)
