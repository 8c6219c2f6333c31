if(TRACKLFS_SANITIZE)
  add_compile_options(-O0)
endif()
tracklfs_subfolders()
