#include "base/quantity.hpp"
#include "base/settings.hpp"
#include "lfsctl/commands.hpp"

namespace tracklfs::lfsctl {
namespace {

std::string field_text(const Json& value) {
  if (value.is_null()) {
    return "-";
  }
  return value.is_string() ? printable(value.get<std::string>()) : json_text(value);
}

// All but the lists.
void print_fields(const Json& object) {
  Rows rows;
  for (const auto& [name, value] : object.items()) {
    if (!value.is_array()) {
      rows.emplace_back(name, field_text(value));
    }
  }
  print_rows(rows);
}

using Columns = std::vector<std::string>;

size_t width_of(const std::string& column) {
  return std::max<size_t>(column.size(), 14);
}

void print_heading(const Columns& columns) {
  for (const std::string& column : columns) {
    fmt::print(" {:>{}}", column, width_of(column));
  }
  fmt::print("\n");
}

void print_table(const Json& list, const Columns& columns) {
  for (const Json& element : list) {
    for (const std::string& column : columns) {
      fmt::print(" {:>{}}", field_text(element.value(column, Json())), width_of(column));
    }
    fmt::print("\n");
  }
}

void print_copies(const Json& dump) {
  const char* separator = "";
  for (const auto& [key, part] :
       {std::pair("superblocks", "superblock"), std::pair("far_superblocks", "far superblock"),
        std::pair("checkpoints", "checkpoint")}) {
    for (Json copy : dump.value(key, Json::array())) {
      fmt::print("{}The {} at offset {}{}\n", std::exchange(separator, "\n"), part,
                 field_text(copy.at("offset")), copy.at("intact") == true ? ":" : " is damaged.");
      copy.erase("offset");
      copy.erase("intact");
      print_fields(copy);
    }
  }
}

void print_pieces(const Json& segment) {
  const Columns columns{"offset", "tree",  "inode",           "generation",
                        "level",  "index", "forwarded_birth", "length"};
  print_fields(segment);
  for (const Json& piece : segment.at("pieces")) {
    fmt::print("\nPiece {} of checkpoint {}, {} bytes at offset {}:\n",
               field_text(piece.at("sequence")), field_text(piece.at("generation")),
               field_text(piece.at("length")), field_text(piece.at("offset")));
    print_heading(columns);
    print_table(piece.at("blocks"), columns);
  }
}

void print_commits(const Json& journal) {
  print_fields(journal);
  if (const Json satellites = journal.value("satellites", Json::array()); !satellites.empty()) {
    fmt::print("\nSatellites:\n");
    print_heading({"offset", "length"});
    print_table(satellites, {"offset", "length"});
  }
  for (const Json& commit : journal.at("commits")) {
    fmt::print("\nCommit {}, {} bytes at offset {}:\n", field_text(commit.at("sequence")),
               field_text(commit.at("length")), field_text(commit.at("offset")));
    for (const Json& record : commit.at("records")) {
      fmt::print("  {}\n", field_text(record));
    }
  }
  if (const size_t listed = journal["commits"].size(); journal.at("commit_count") != listed) {
    fmt::print("\nOnly the first {} commits are listed.\n", listed);
  }
}

void dump_extents(Target& target, const std::string& path, bool json) {
  const Columns columns{"file_offset", "length", "state", "offset", "stored_length"};
  std::optional<JsonListing> listing;
  bool is_first = true;
  const auto take = [&](Json batch) {
    const Json extents = std::move(batch.at("extents"));
    for (const char* key : {"extents", "next", "end"}) {
      batch.erase(key);
    }
    if (json) {
      JsonListing& list = listing ? *listing : listing.emplace(batch, "extents");
      for (const Json& extent : extents) {
        list.add(json_text(extent));
      }
    } else {
      if (std::exchange(is_first, false)) {
        print_fields(batch);
        fmt::print("\n");
        print_heading(columns);
      }
      print_table(extents, columns);
    }
    flush_output();
  };
  target.for_each_batch(listing_label(), "dump_file", target.file_arguments(path), take);
  if (listing) {
    listing->finish();
  }
}

std::string checked_part(const std::vector<std::string>& operands) {
  std::string part = operands.size() > 1 ? lower_case(operands[1]) : "";
  const bool needs_place = part == "segment" || part == "file";
  if (!needs_place && operands.size() > 1 && part != "superblock" && part != "checkpoint" &&
      part != "journal") {
    throw cli::UsageError(fmt::format(
        "there is no part '{}'; choose superblock, checkpoint, journal, segment or file",
        operands[1]));
  }
  if (needs_place && operands.size() < 3) {
    throw cli::UsageError(part == "file" ? "PATH is missing" : "OFFSET is missing");
  }
  if (!needs_place && operands.size() > 2) {
    throw cli::UsageError(fmt::format("unexpected argument '{}'", operands[2]));
  }
  return part;
}

int dump_part(const cli::Arguments& arguments) {
  const std::string part = checked_part(arguments.operands());
  Target target(arguments.operand(0));
  if (part == "file") {
    dump_extents(target, arguments.operand(2), arguments.has("json"));
    return 0;
  }
  Json request = Json::object();
  if (part == "segment") {
    request["offset"] = parse_size(arguments.operand(2));
  }
  Json dump = target.call("dump_" + (part.empty() ? "superblock" : part), request);
  if (part.empty()) {
    dump.update(target.call("dump_checkpoint"));
  }

  if (arguments.has("json")) {
    fmt::print("{}\n", json_text(dump));
  } else if (part == "segment") {
    print_pieces(dump);
  } else if (part == "journal") {
    print_commits(dump);
  } else {
    print_copies(dump);
  }
  return 0;
}

}  // namespace

cli::Command dump_command() {
  return {
      .name = "dump",
      .purpose = "Show the volume's structures, or where a file's blocks lie",
      .operands = {"TARGET", "[PART]", "[OFFSET|PATH]"},
      .options = {kJsonOption},
      .run = dump_part,
      .details =
          "Parts (default: the first two):\n"
          "  superblock      every copy\n"
          "  checkpoint      both slots\n"
          "  journal         its satellites, and the commits after the checkpoint\n"
          "  segment OFFSET  the summaries of the segment that holds this byte\n"
          "  file PATH       the extents of this file",
  };
}

}  // namespace tracklfs::lfsctl
