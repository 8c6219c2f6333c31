tracklfs_test(sim lfs_sim lfs_test_support)
