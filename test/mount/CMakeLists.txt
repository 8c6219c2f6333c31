tracklfs_test(mount lfs_test_support)
