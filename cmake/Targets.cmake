# Sets `result` to every source file below `folder`.
function(tracklfs_sources result folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

# Makes `name` a target that compiles the headers which most files need, and those given, once.
function(tracklfs_headers name)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/empty.cpp CONTENT "")
  add_library(${name} OBJECT ${PROJECT_BINARY_DIR}/empty.cpp)
  target_link_libraries(${name} PRIVATE fmt::fmt Boost::headers Threads::Threads
                        nlohmann_json::nlohmann_json)
  target_precompile_headers(${name} PRIVATE
    <algorithm> <chrono> <condition_variable> <deque> <filesystem> <functional> <map> <set> <thread>
    <unordered_map> <boost/endian/arithmetic.hpp> <fmt/format.h> <nlohmann/json.hpp> ${ARGN})
endfunction()

# Makes src/<name> the library lfs_<name>. USES lists layers; the rest is what it links.
function(tracklfs_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "USES;PUBLIC;PRIVATE")
  set(folder ${PROJECT_SOURCE_DIR}/src/${name})
  tracklfs_sources(sources ${folder})
  add_library(lfs_${name} STATIC ${sources})
  target_include_directories(lfs_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_precompile_headers(lfs_${name} REUSE_FROM lfs_headers)
  list(TRANSFORM layer_USES PREPEND lfs_ OUTPUT_VARIABLE used)
  target_link_libraries(lfs_${name} PUBLIC ${used} ${layer_PUBLIC} PRIVATE ${layer_PRIVATE})
  tracklfs_check_includes(${name} ${folder} ${used})
endfunction()

# Makes the layer's build fail if `folder` includes anything but itself and the layers below `ARGN`.
function(tracklfs_check_includes name folder)
  set(allowed ${name})
  foreach(used IN LISTS ARGN)
    get_target_property(below ${used} TRACKLFS_LAYERS)
    list(APPEND allowed ${below})
  endforeach()
  list(REMOVE_DUPLICATES allowed)
  set_target_properties(lfs_${name} PROPERTIES TRACKLFS_LAYERS "${allowed}")

  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${folder}/*.[ch]pp)
  set(script ${PROJECT_SOURCE_DIR}/cmake/CheckIncludes.cmake)
  set(stamp ${PROJECT_BINARY_DIR}/CMakeFiles/${name}.includes)
  list(JOIN allowed , allowed)
  add_custom_command(OUTPUT ${stamp} DEPENDS ${files} ${script} VERBATIM
                     COMMENT "Checking the includes of src/${name}"
                     COMMAND ${CMAKE_COMMAND} -DFOLDER=${folder} -DALLOWED=${allowed} -P ${script}
                     COMMAND ${CMAKE_COMMAND} -E touch ${stamp})
  add_custom_target(lfs_${name}_includes DEPENDS ${stamp})
  add_dependencies(lfs_${name} lfs_${name}_includes)
endfunction()

# Makes the calling folder's sources the installed program `name`, linked with the other arguments.
function(tracklfs_command name destination)
  tracklfs_sources(sources ${CMAKE_CURRENT_SOURCE_DIR})
  add_executable(${name} ${sources})
  target_include_directories(${name} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR}/..)
  target_link_libraries(${name} PRIVATE ${ARGN})
  target_precompile_headers(${name} REUSE_FROM lfs_headers)
  install(TARGETS ${name} DESTINATION ${destination})
  add_dependencies(commands ${name})
endfunction()

# Adds every subfolder that has a CMakeLists.txt.
function(tracklfs_subfolders)
  file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
  foreach(list IN LISTS lists)
    get_filename_component(folder ${list} DIRECTORY)
    add_subdirectory(${folder})
  endforeach()
endfunction()
