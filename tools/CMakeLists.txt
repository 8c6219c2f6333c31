tracklfs_subfolders()
