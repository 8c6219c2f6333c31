tracklfs_test(journal lfs_journal lfs_sim)
