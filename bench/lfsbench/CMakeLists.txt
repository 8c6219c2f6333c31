tracklfs_command(lfsbench ${CMAKE_INSTALL_BINDIR} lfs_control lfs_papers PkgConfig::sqlite)
