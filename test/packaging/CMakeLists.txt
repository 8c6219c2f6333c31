tracklfs_test(packaging lfs_test_support)
target_compile_definitions(test_packaging PRIVATE TRACKLFS_BUILD_FOLDER="${PROJECT_BINARY_DIR}")
