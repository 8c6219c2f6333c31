#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/random.hpp"
#include "base/units.hpp"
#include "support/mount_fixture.hpp"

namespace tracklfs::test {

using Json = nlohmann::json;

class Lfsctl : public MountFixture {
 protected:
  static Json ask(Words words) {
    words.insert(words.begin(), "lfsctl");
    words.emplace_back("--json");
    return Json::parse(run_checked(words));
  }

  static uint64_t number(const std::string& command, const std::string& target, const char* key) {
    return ask({command, target}).at(key);
  }

  // Whether it exits with `status`, and says `text` on stdout or stderr.
  static testing::AssertionResult says(int status, const std::string& text, Words words) {
    words.insert(words.begin(), "lfsctl");
    const ProcessResult result = run_program(words);
    if ((result.output + result.errors).find(text) == std::string::npos) {
      return testing::AssertionFailure() << "it said: " << result.output << result.errors;
    }
    return exits_with(status, result);
  }

  // The commands in a section's block of that number, on a page of the manual.
  static std::string manual_example(const std::string& path, const std::string& heading,
                                    unsigned number = 1) {
    static constexpr std::string_view kOpening = "```sh\n";
    const std::string page = read_whole_file(path);
    std::string text = page.substr(page.find("## " + heading + "\n"));
    text = text.substr(0, text.find("\n## "));
    for (; number > 0; --number) {
      text = text.substr(text.find(kOpening)).substr(kOpening.size());
    }
    return text.substr(0, text.find("```"));
  }

  // Makes a file whose blocks have been overwritten in random order, and returns its contents.
  std::string scatter(const std::string& name, uint64_t bytes, uint64_t overwrites,
                      uint64_t writes_per_sync = 256) const {
    std::string contents = seeded_text(bytes, bytes);
    write_whole_file(at(name), contents);
    const FileDescriptor file = FileDescriptor::open(at(name), O_WRONLY);
    Random random(overwrites);
    for (uint64_t count = 0; count < overwrites; ++count) {
      const uint64_t offset = random.below(bytes / kBlockBytes) * kBlockBytes;
      ++contents[offset];
      if ((count % writes_per_sync == 0 && fsync(file.get()) != 0) ||
          pwrite(file.get(), &contents[offset], kBlockBytes, static_cast<off_t>(offset)) < 0) {
        fail_errno("{}", name);
      }
    }
    EXPECT_EQ(fsync(file.get()), 0);
    return contents;
  }

  void damage_image(uint64_t offset) const {
    const FileDescriptor file = FileDescriptor::open(image, O_WRONLY);
    ASSERT_EQ(pwrite(file.get(), "damage", 6, static_cast<off_t>(offset + 100)), 6);
  }
};

}  // namespace tracklfs::test
