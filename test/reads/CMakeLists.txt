tracklfs_test(reads lfs_cleaner lfs_sim lfs_test_support nlohmann_json::nlohmann_json)
