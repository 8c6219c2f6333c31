tracklfs_test(fuse lfs_daemon lfs_test_support nlohmann_json::nlohmann_json)
