tracklfs_test(posix lfs_fuse lfs_test_support)
