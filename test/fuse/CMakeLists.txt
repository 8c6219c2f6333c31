tracklfs_test(fuse lfs_fuse lfs_test_support nlohmann_json::nlohmann_json)
