tracklfs_test(base lfs_base)
