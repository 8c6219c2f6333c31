# Every build compiles all of this, and test_damage runs the targets. Only scripts/fuzz.sh links
# them with libFuzzer.
tracklfs_sources(sources ${CMAKE_CURRENT_SOURCE_DIR})
add_library(lfs_fuzz_targets STATIC ${sources})
target_precompile_headers(lfs_fuzz_targets REUSE_FROM lfs_headers)
target_link_libraries(lfs_fuzz_targets PUBLIC lfs_specimen)

if(TRACKLFS_SANITIZE MATCHES fuzzer)
  add_executable(fuzzer $<TARGET_OBJECTS:lfs_fuzz_targets>)
  target_link_libraries(fuzzer PRIVATE lfs_specimen -fsanitize=fuzzer)
endif()
