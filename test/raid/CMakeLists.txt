tracklfs_test(raid lfs_papers lfs_test_support)
