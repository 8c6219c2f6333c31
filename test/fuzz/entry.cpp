// What libFuzzer calls. TRACKLFS_FUZZ names the target, and a corpus folder gets its seeds.
#include <filesystem>
#include <fstream>

#include "base/log.hpp"
#include "fuzz/targets.hpp"

namespace {

const tracklfs::test::FuzzTarget* chosen_target = nullptr;

}  // namespace

extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  const char* name = std::getenv("TRACKLFS_FUZZ");
  chosen_target = &tracklfs::test::fuzz_target(name != nullptr ? name : "");
  tracklfs::set_log_sink([](tracklfs::Severity, std::string_view) {});
  if (const std::filesystem::path corpus = (*argv)[*argc - 1]; is_directory(corpus)) {
    size_t number = 0;
    for (const std::string& seed : chosen_target->seeds()) {
      std::ofstream(corpus / fmt::format("seed-{}", number++)) << seed;
    }
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  chosen_target->run(std::as_bytes(std::span(data, size)));
  return 0;
}
