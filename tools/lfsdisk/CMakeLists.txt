tracklfs_command(lfsdisk ${CMAKE_INSTALL_BINDIR} lfs_cli lfs_open PkgConfig::fuse3
                 nlohmann_json::nlohmann_json)
