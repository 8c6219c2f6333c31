find_package(GTest REQUIRED)
include(GoogleTest)

# Makes the calling folder's sources the program test_<name>, linked with the other arguments.
# Each test carries the label <name>, and runs in the top folder of the checkout.
function(tracklfs_test name)
  tracklfs_sources(sources ${CMAKE_CURRENT_SOURCE_DIR})
  add_executable(test_${name} ${sources})
  target_include_directories(test_${name} PRIVATE ${PROJECT_SOURCE_DIR}/test)
  target_compile_options(test_${name} PRIVATE -O1)
  target_link_libraries(test_${name} PRIVATE ${ARGN} GTest::gtest_main)
  gtest_discover_tests(test_${name} DISCOVERY_MODE PRE_TEST WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
                       PROPERTIES LABELS ${name} TIMEOUT 600)
endfunction()

tracklfs_subfolders()
