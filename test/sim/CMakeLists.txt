tracklfs_test(sim lfs_sim)
