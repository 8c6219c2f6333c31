if(TRACKLFS_SANITIZE)
  add_compile_options(-O0)
endif()
tracklfs_subfolders()

# `commands` builds what is installed, without the tests.
add_custom_target(commands)
get_directory_property(folders SUBDIRECTORIES)
foreach(folder IN LISTS folders)
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  if(targets)
    add_dependencies(commands ${targets})
  endif()
endforeach()
