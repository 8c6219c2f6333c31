cmake_minimum_required(VERSION 3.22)
project(tracklfs VERSION 0.2.0 LANGUAGES CXX
        DESCRIPTION "Log-structured file system for hard disks")

include(GNUInstallDirs)
include(cmake/Compiler.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)

tracklfs_headers(lfs_headers)

# A layer may include only those that it USES, and what they use. The build refuses anything else.
tracklfs_layer(base PUBLIC fmt::fmt Boost::headers Threads::Threads PRIVATE PkgConfig::isal)
tracklfs_layer(device USES base PRIVATE PkgConfig::uring PkgConfig::blkid PkgConfig::mount)
tracklfs_layer(cli USES device PRIVATE Boost::program_options)
tracklfs_layer(geom USES device PRIVATE nlohmann_json::nlohmann_json)
tracklfs_layer(sim USES geom)
tracklfs_layer(raid USES geom PRIVATE PkgConfig::isal)
tracklfs_layer(journal USES geom)
tracklfs_layer(lfs USES journal PRIVATE PkgConfig::lz4 PkgConfig::xxhash PkgConfig::zstd)
tracklfs_layer(cleaner USES lfs)
tracklfs_layer(check USES cleaner)
tracklfs_layer(maintenance USES cleaner raid)
tracklfs_layer(open USES lfs raid sim PRIVATE PkgConfig::blkid)
tracklfs_layer(fuse USES lfs PUBLIC PkgConfig::fuse3)
tracklfs_layer(control USES check maintenance open PUBLIC nlohmann_json::nlohmann_json)
tracklfs_layer(daemon USES cli control fuse PRIVATE PkgConfig::mount)
# Apart, each of these small files would spend most of its time on the JSON library.
set_target_properties(lfs_control PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_definitions(lfs_base PRIVATE TRACKLFS_VERSION="${PROJECT_VERSION}")

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
# `commands` builds what is installed, without the tests.
add_custom_target(commands)
add_subdirectory(tools)
add_subdirectory(bench)
add_subdirectory(packaging)

option(BUILD_TESTING "Build the tests" ON)
if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(test)
endif()
