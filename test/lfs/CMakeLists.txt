tracklfs_test(lfs lfs_cleaner lfs_sim lfs_test_support)
