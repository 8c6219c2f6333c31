# All that is installed besides the commands, and the Debian package.

# Installs the symbolic link `folder`/`name`, which points to `target`.
function(tracklfs_install_link target folder name)
  file(CREATE_LINK ${target} ${CMAKE_CURRENT_BINARY_DIR}/${name} SYMBOLIC)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name} DESTINATION ${folder})
endfunction()

# mount(8) looks for these when it remounts a volume that fstab does not list.
tracklfs_install_link(mount.lfs ${CMAKE_INSTALL_SBINDIR} mount.fuseblk.lfs)
tracklfs_install_link(mount.lfs ${CMAKE_INSTALL_SBINDIR} mount.fuse.lfs)

file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/man/*.[1-8])
foreach(page IN LISTS pages)
  string(REGEX MATCH ".$" section ${page})
  install(FILES ${page} DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section})
endforeach()

set(completions ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES completion.bash DESTINATION ${completions} RENAME lfsctl)
foreach(command mklfs mkfs.lfs mount.lfs fsck.lfs lfsdisk lfsbench)
  tracklfs_install_link(lfsctl ${completions} ${command})
endforeach()

# The rule names the helper by its full path, and the prefix may be chosen as late as the install.
install(CODE "
  set(sbin \"${CMAKE_INSTALL_SBINDIR}\")
  cmake_path(ABSOLUTE_PATH sbin BASE_DIRECTORY \"\${CMAKE_INSTALL_PREFIX}\")
  configure_file(\"${CMAKE_CURRENT_SOURCE_DIR}/61-tracklfs.rules.in\"
                 \"${CMAKE_CURRENT_BINARY_DIR}/61-tracklfs.rules\" @ONLY)")
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/61-tracklfs.rules DESTINATION lib/udev/rules.d)
install(PROGRAMS tracklfs-generator DESTINATION lib/systemd/system-generators)

install(CODE "
  set(bin \"${CMAKE_INSTALL_BINDIR}\")
  cmake_path(ABSOLUTE_PATH bin BASE_DIRECTORY \"\${CMAKE_INSTALL_PREFIX}\")
  foreach(job health scrub snapshot)
    configure_file(\"${CMAKE_CURRENT_SOURCE_DIR}/tracklfs-\${job}@.service.in\"
                   \"${CMAKE_CURRENT_BINARY_DIR}/tracklfs-\${job}@.service\" @ONLY)
  endforeach()")
foreach(job health scrub snapshot)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/tracklfs-${job}@.service DESTINATION lib/systemd/system)
endforeach()
install(FILES tracklfs-scrub@.timer tracklfs-snapshot@.timer DESTINATION lib/systemd/system)
install(FILES tracklfs.magic DESTINATION ${CMAKE_INSTALL_DATADIR}/tracklfs RENAME magic)

install(CODE "
  set(libexec \"${CMAKE_INSTALL_LIBEXECDIR}\")
  cmake_path(ABSOLUTE_PATH libexec BASE_DIRECTORY \"\${CMAKE_INSTALL_PREFIX}\")
  foreach(unit tracklfs-watch@.service tracklfs-recover@.service)
    configure_file(\"${CMAKE_CURRENT_SOURCE_DIR}/\${unit}.in\"
                   \"${CMAKE_CURRENT_BINARY_DIR}/\${unit}\" @ONLY)
  endforeach()")
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/tracklfs-watch@.service
              ${CMAKE_CURRENT_BINARY_DIR}/tracklfs-recover@.service DESTINATION lib/systemd/system)
install(PROGRAMS tracklfs-recover DESTINATION ${CMAKE_INSTALL_LIBEXECDIR})
install(SCRIPT link_helpers.cmake)

install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)
install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/CONTRIBUTING.md
        DESTINATION ${CMAKE_INSTALL_DOCDIR} OPTIONAL)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs DESTINATION ${CMAKE_INSTALL_DOCDIR})

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The trackLFS contributors")
set(CPACK_PACKAGE_DESCRIPTION
    "trackLFS is a FUSE file system whose segments are the disk's tracks, and whose
journal puts each commit where the head is about to be. This package has the
daemon and the tools to format, check, inspect and benchmark a volume.")
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ
                                                GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION otherosfs)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "fuse3, mount")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS postmark)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "bash-completion, udev")
include(CPack)
