tracklfs_test(geom lfs_open lfs_test_support)
