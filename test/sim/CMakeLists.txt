tracklfs_test(sim lfs_open lfs_test_support)
