tracklfs_command(fsck.lfs ${CMAKE_INSTALL_SBINDIR} lfs_check lfs_cli lfs_open)
