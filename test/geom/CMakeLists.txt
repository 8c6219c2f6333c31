tracklfs_test(geom lfs_sim)
