tracklfs_test(scale lfs_cleaner)
