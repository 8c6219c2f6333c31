find_package(GTest REQUIRED)
include(GoogleTest)

option(TRACKLFS_THOROUGH "Make all the trials of the long random tests, not an eighth" OFF)
if(TRACKLFS_THOROUGH)
  add_compile_definitions(TRACKLFS_THOROUGH)
endif()

# Optimising the tests themselves would take longer than it saves.
tracklfs_headers(lfs_test_headers <gtest/gtest.h>)
target_compile_options(lfs_test_headers PRIVATE -O0)
target_link_libraries(lfs_test_headers PRIVATE GTest::gtest)

# Drops from the list named `files` the tests' files with no Concurrent test, unless that leaves
# nothing to run. Sets `found` to whether there was any.
function(keep_concurrent_tests files found)
  set(kept ${${files}})
  set(any FALSE)
  foreach(file IN LISTS ${files})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
    file(STRINGS ${file} concurrent REGEX "^TEST.*Concurrent")
    if(concurrent)
      set(any TRUE)
    elseif(file MATCHES "_test.cpp$")
      list(REMOVE_ITEM kept ${file})
    endif()
  endforeach()
  set(${found} ${any} PARENT_SCOPE)
  if(any)
    set(${files} ${kept} PARENT_SCOPE)
  endif()
endfunction()

# Makes the calling folder's sources the program test_<name>, linked with the other arguments.
# Each test carries the label <name>, and runs in the top folder of the checkout.
function(tracklfs_test name)
  tracklfs_sources(sources ${CMAKE_CURRENT_SOURCE_DIR})
  set(wanted TRUE)
  if(TRACKLFS_SANITIZE STREQUAL "thread")
    keep_concurrent_tests(sources wanted)
  endif()
  add_executable(test_${name} ${sources})
  target_include_directories(test_${name} PRIVATE ${PROJECT_SOURCE_DIR}/test)
  target_compile_options(test_${name} PRIVATE -O0)
  target_link_libraries(test_${name} PRIVATE ${ARGN} GTest::gtest_main)
  target_precompile_headers(test_${name} REUSE_FROM lfs_test_headers)
  if(NOT wanted)
    set_target_properties(test_${name} PROPERTIES EXCLUDE_FROM_ALL TRUE)
    return()
  endif()
  gtest_discover_tests(test_${name} DISCOVERY_MODE PRE_TEST WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
                       PROPERTIES LABELS ${name} TIMEOUT 600)
endfunction()

tracklfs_subfolders()
