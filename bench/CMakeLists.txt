if(TRACKLFS_SANITIZE)
  add_compile_options(-O0)
  set(CMAKE_DISABLE_PRECOMPILE_HEADERS ON)  # they were compiled with optimisation
endif()
tracklfs_subfolders()
