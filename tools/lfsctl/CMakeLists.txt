tracklfs_command(lfsctl ${CMAKE_INSTALL_BINDIR} lfs_cli lfs_control)
# Apart, each of these small files would spend most of its time on the JSON library.
set_target_properties(lfsctl PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
