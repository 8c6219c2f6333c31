add_library(lfs_mount_options STATIC options.cpp)
target_link_libraries(lfs_mount_options PUBLIC lfs_cleaner lfs_cli PRIVATE PkgConfig::mount)

tracklfs_sources(sources ${CMAKE_CURRENT_SOURCE_DIR})
list(FILTER sources EXCLUDE REGEX "/options\\.cpp$")
add_executable(mount.lfs ${sources})
target_link_libraries(mount.lfs PRIVATE lfs_admin lfs_fuse lfs_mount_options PkgConfig::blkid)
install(TARGETS mount.lfs DESTINATION ${CMAKE_INSTALL_SBINDIR})
