tracklfs_test(cli lfs_cli)
