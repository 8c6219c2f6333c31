tracklfs_test(geom lfs_sim lfs_test_support)
