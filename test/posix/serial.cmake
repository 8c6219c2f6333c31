# Read by ctest, after it has listed the tests.
list(FILTER test_posix_TESTS INCLUDE REGEX "^MountNamespaceTest")
if(test_posix_TESTS)
  set_tests_properties(${test_posix_TESTS} PROPERTIES RUN_SERIAL TRUE)
endif()
