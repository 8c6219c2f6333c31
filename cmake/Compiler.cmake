set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Without a build type: optimised, with line tables only, which keeps builds quick.
if(NOT CMAKE_BUILD_TYPE)
  add_compile_options(-O2 -g1)
endif()

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER
      env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1 ${CCACHE})
endif()

add_compile_definitions(_FILE_OFFSET_BITS=64 FUSE_USE_VERSION=312)
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion
                    -Wnon-virtual-dtor -Woverloaded-virtual -Wimplicit-fallthrough
                    -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # g++ 12 reports overlaps inside std::string that cannot happen.
  add_compile_options(-Wno-restrict)
elseif(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  # libstdc++ 12's stable_sort calls a function that it has itself deprecated.
  add_compile_options(-Wno-deprecated-declarations)
endif()

option(TRACKLFS_WERROR "Treat warnings as errors" OFF)
if(TRACKLFS_WERROR)
  add_compile_options(-Werror)
endif()

set(TRACKLFS_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")
if(TRACKLFS_SANITIZE)
  add_compile_options(-O1 -fsanitize=${TRACKLFS_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  if(TRACKLFS_SANITIZE STREQUAL "thread")
    add_compile_options(-O0)  # its few tests are short
  endif()
  add_link_options(-fsanitize=${TRACKLFS_SANITIZE})
endif()
