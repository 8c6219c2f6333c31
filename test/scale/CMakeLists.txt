tracklfs_test(scale lfs_check lfs_maintenance lfs_open)
