tracklfs_test(journal lfs_cleaner lfs_sim)
