// lfsctl compress.
#include "base/log.hpp"
#include "lfs/format/compression.hpp"
#include "lfsctl/commands.hpp"

namespace tracklfs::lfsctl {
namespace {

std::string method_text(const Json& result) {
  const std::string method = result.at("method");
  return result.at("setting") == "unset" ? method + ", as the mount says" : method;
}

Rows compress_rows(const Json& result) {
  Rows rows{{"New data", method_text(result)}};
  if (result.contains("files")) {
    rows.insert(rows.end(), {{"Files", fmt::format("{}, of which {} hold compressed data",
                                                   json_text(result["files"]),
                                                   json_text(result.at("compressed_files")))},
                             {"Uncompressed", size_text(result.at("uncompressed_bytes"))},
                             {"Stored", size_text(result.at("stored_bytes"))},
                             {"Ratio", fmt::format("{:.2f}", result.at("ratio").get<double>())}});
  }
  if (result.value("rewritten_files", 0) > 0) {
    rows.emplace_back("Files rewritten", json_text(result["rewritten_files"]));
    if (result.at("snapshot_bytes") != 0) {
      rows.emplace_back("Snapshots hold", size_text(result["snapshot_bytes"]) +
                                              ", which is free once they are deleted");
    }
  }
  if (result.value("immutable_files", 0) > 0) {
    rows.emplace_back("Left as they are", json_text(result["immutable_files"]) + " immutable");
  }
  return rows;
}

// Null if there is none.
Json requested_method(const cli::Arguments& arguments) {
  if (arguments.operands().size() < 2) {
    if (arguments.has("recursive") && !arguments.has("rewrite")) {
      throw cli::UsageError("--recursive needs a METHOD");
    }
    return nullptr;
  }
  try {
    return lfs::format_compression(lfs::parse_compression_setting(arguments.operand(1)));
  } catch (const Error& error) {
    throw cli::UsageError(error.what());
  }
}

int compress_files(const cli::Arguments& arguments) {
  const Json method = requested_method(arguments);
  const bool rewrite = arguments.has("rewrite");
  const bool changes = rewrite || !method.is_null();
  const std::string& name = arguments.operand(0);
  const std::optional<device::MountEntry> mount = mount_holding(name);
  Target target(mount ? mount->directory : name,
                changes ? Target::Access::kWrite : Target::Access::kRead);
  const Json file = target.file_arguments(mount ? name : "");
  Json result = Json::object();
  if (changes) {
    Json wanted{
        {"method", method}, {"rewrite", rewrite}, {"recursive", arguments.has("recursive")}};
    wanted.update(file);
    result = target.work("Converting", "compress", wanted);
  }
  if (rewrite || !changes) {
    result.update(target.work("Files measured:", "compression_ratio", file));
  }
  print_result(arguments, result, compress_rows);
  const uint64_t damaged = result.value("damaged_files", uint64_t{0});
  if (damaged == 0) {
    return 0;
  }
  for (const Json& path : result.at("damaged_paths")) {
    log(Severity::kError, "{}: is damaged, and was rewritten only in part",
        path.get<std::string>());
  }
  fail(EIO, "damaged files: {}; lfsctl scrub names them all", damaged);
}

}  // namespace

cli::Command compress_command() {
  return {
      .name = "compress",
      .purpose = "Choose how files are compressed, or show what that saves",
      .operands = {"TARGET", "[METHOD]"},
      .options = {{"recursive", "", "also set it for all that is already below a directory"},
                  {"rewrite", "", "the same, and convert the data that is already there"},
                  kJsonOption},
      .run = compress_files,
      .details =
          "TARGET may also be a file or directory on a mounted volume. METHOD is zstd, zstd:1 to\n"
          "zstd:19, lz4, off, or unset to follow the mount. It holds for new data, and new files\n"
          "inherit it from their directory. Without a METHOD, this shows the ratio of the tree.",
  };
}

}  // namespace tracklfs::lfsctl
