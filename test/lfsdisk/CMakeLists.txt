tracklfs_test(lfsdisk lfs_open lfs_test_support nlohmann_json::nlohmann_json)
add_dependencies(test_lfsdisk lfsdisk mklfs fsck.lfs lfsbench mount.lfs)
