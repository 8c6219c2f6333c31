cmake_minimum_required(VERSION 3.22)
project(tracklfs VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Log-structured file system for hard disks")

include(GNUInstallDirs)
include(cmake/Compiler.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)

# Each layer may use only those before it.
tracklfs_layer(base PUBLIC fmt::fmt Boost::headers Threads::Threads PRIVATE PkgConfig::isal)
tracklfs_layer(device PUBLIC lfs_base PRIVATE PkgConfig::uring PkgConfig::blkid PkgConfig::mount)
tracklfs_layer(geom PUBLIC lfs_device PRIVATE nlohmann_json::nlohmann_json)
tracklfs_layer(sim PUBLIC lfs_geom)
tracklfs_layer(raid PUBLIC lfs_sim PRIVATE PkgConfig::isal)
tracklfs_layer(journal PUBLIC lfs_geom)
tracklfs_layer(lfs PUBLIC lfs_journal PRIVATE PkgConfig::xxhash)
tracklfs_layer(cleaner PUBLIC lfs_lfs lfs_raid)
tracklfs_layer(fuse PUBLIC lfs_cleaner PkgConfig::fuse3 PRIVATE nlohmann_json::nlohmann_json)
target_compile_definitions(lfs_base PRIVATE TRACKLFS_VERSION="${PROJECT_VERSION}")

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_subdirectory(tools)
add_subdirectory(packaging)

option(BUILD_TESTING "Build the tests" ON)
if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(test)
  add_subdirectory(bench)
endif()
