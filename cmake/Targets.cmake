# Sets `result` to every source file below `folder`.
function(tracklfs_sources result folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

# Makes src/<name> the library lfs_<name>. The other arguments are what it links.
function(tracklfs_layer name)
  tracklfs_sources(sources ${PROJECT_SOURCE_DIR}/src/${name})
  add_library(lfs_${name} STATIC ${sources})
  target_include_directories(lfs_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(lfs_${name} ${ARGN})
endfunction()

# Adds every subfolder that has a CMakeLists.txt.
function(tracklfs_subfolders)
  file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
  foreach(list IN LISTS lists)
    get_filename_component(folder ${list} DIRECTORY)
    add_subdirectory(${folder})
  endforeach()
endfunction()
