tracklfs_command(mount.lfs ${CMAKE_INSTALL_SBINDIR} lfs_daemon)
