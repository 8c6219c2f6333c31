#include "lfsbench/replay/trace.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <filesystem>
#include <map>
#include <span>

#include "base/error.hpp"
#include "base/quantity.hpp"
#include "base/settings.hpp"
#include "cli/interrupt.hpp"
#include "lfs/types.hpp"

namespace tracklfs::bench {
namespace {

using Action = TraceStep::Action;
using Fields = std::vector<std::string>;

constexpr size_t kMaxTraceLine = 16 * kKiB;
// A trace is held in memory, which these keep below 1 GiB.
constexpr uint64_t kMaxTraceLines = 10'000'000;
constexpr uint64_t kMaxPathMemoryBytes = 256 * kMiB;
constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

struct ActionName {
  std::string_view name;
  Action action;
};

constexpr auto kActionNames = std::to_array<ActionName>({
    {"read", Action::kRead},
    {"write", Action::kWrite},
    {"fsync", Action::kSync},
    {"fdatasync", Action::kSync},
    {"sync", Action::kSync},
    {"datasync", Action::kSync},
    {"truncate", Action::kTruncate},
    {"trim", Action::kTrim},
    {"create", Action::kCreate},
    {"delete", Action::kDelete},
    {"unlink", Action::kDelete},
    {"rename", Action::kRename},
    {"mkdir", Action::kMakeDirectory},
    {"rmdir", Action::kRemoveDirectory},
});

// A field in quotes may hold separators, and two quotes in it stand for one.
Fields split_fields(std::string_view line, std::string_view separators) {
  Fields fields;
  for (size_t at = line.find_first_not_of(separators);
       at < line.size() && !starts_comment(line.substr(at));
       at = line.find_first_not_of(separators, at)) {
    std::string& field = fields.emplace_back();
    if (line[at] != '"') {
      field = line.substr(at, line.find_first_of(separators, at) - at);
      at += field.size();
      continue;
    }
    while (at < line.size() && line[at] == '"') {
      const size_t end = line.find('"', at + 1);
      if (end == std::string_view::npos) {
        fail(EINVAL, "a quote is not closed");
      }
      const bool doubled = line.substr(end).starts_with("\"\"");
      field += line.substr(at + 1, end - at - (doubled ? 0 : 1));
      at = end + 1;
    }
  }
  return fields;
}

// Programs print small numbers like 1e-05.
Duration parse_trace_time(const std::string& text) {
  double seconds = 0;
  const char* end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data(), end, seconds, std::chars_format::scientific);
  const bool has_exponent = parsed.ec == std::errc{} && parsed.ptr == end;
  return parse_duration(has_exponent ? fmt::format("{:.9f}", seconds) : text);
}

// Any line ending will do. False at the end of the text.
bool read_trace_line(std::streambuf& text, std::string& line) {
  line.clear();
  for (int code = text.sbumpc(); code != EOF; code = text.sbumpc()) {
    if (code == '\r' && text.sgetc() == '\n') {
      continue;
    }
    if (code == '\r' || code == '\n') {
      return true;
    }
    if (code == 0 || line.size() == kMaxTraceLine) {
      fail(EINVAL, "this is not a line of text; unpack the trace, or save it as UTF-8");
    }
    line += static_cast<char>(code);
  }
  return !line.empty();
}

class TraceParser {
 public:
  explicit TraceParser(Trace& trace) : trace_(trace) {}

  void add_line(std::string_view line, uint64_t number) {
    line_ = number;
    if (number == 1 && line.starts_with(kByteOrderMark)) {
      line.remove_prefix(kByteOrderMark.size());
    }
    Fields fields = split_fields(line, fio_version_ == 0 ? " \t,;" : " \t");
    if (fields.empty()) {
      return;
    }
    if (fields.size() == 4 && fields[0] == "fio" && fields[3] == "iolog") {
      start_iolog(fields[2]);
    } else if (fio_version_ != 0) {
      add_iolog_line(std::move(fields));
    } else if (trace_.steps.empty() && lower_case(fields[0]).starts_with("time")) {
      if (fields.size() > 4 && lower_case(fields[4]).starts_with("offset")) {
        fail(EINVAL, "the columns must come in the order TIME OPERATION PATH OFFSET LENGTH");
      }
    } else {
      require_fields(fields, 3, "TIME OPERATION PATH [OFFSET LENGTH]");
      add_step(parse_trace_time(fields[0]), fields[1], fields[2], std::span(fields).subspan(3));
    }
  }

 private:
  static void require_fields(std::span<const std::string> fields, size_t count,
                             std::string_view form) {
    if (fields.size() < count) {
      fail(EINVAL, "a field is missing; expected {}", form);
    }
  }

  // fio appends to a log that exists, with a new heading and times that start again.
  void start_iolog(const std::string& version) {
    if (version != "2" && version != "3") {
      fail(EINVAL, "this iolog has version {}; only 2 and 3 can be replayed", version);
    }
    fio_version_ = version == "2" ? 2 : 3;
    iolog_start_ = latest_;
  }

  void add_iolog_line(Fields fields) {
    if (fio_version_ == 3) {
      latest_ = iolog_start_ + iolog_time(fields[0]);
      fields.erase(fields.begin());
    }
    require_fields(fields, 2, "a file's name and an action");
    if (fields[1] == "wait") {
      require_fields(fields, 3, "the microseconds to wait");
      latest_ = iolog_start_ += iolog_time(fields[2]);
    } else if (fields[1] != "add") {
      add_step(latest_, fields[1], fields[0], std::span(fields).subspan(2));
    }
  }

  Duration iolog_time(const std::string& microseconds) const {
    const Duration time = parse_duration(microseconds + "us");
    if (time > Duration::max() / 2 - iolog_start_) {
      fail(EINVAL, "the times add up to more than a century");
    }
    return time;
  }

  void add_step(Duration time, const std::string& operation, const std::string& path,
                std::span<const std::string> rest) {
    const std::string name = lower_case(operation);
    if (name == "open" || name == "close") {
      return;
    }
    const auto known = std::ranges::find(kActionNames, name, &ActionName::name);
    if (known == kActionNames.end()) {
      fail(EINVAL,
           "there is no operation '{}'; choose read, write, fsync, truncate, trim, create, "
           "delete, rename, mkdir or rmdir",
           operation);
    }
    first_time_ = trace_.steps.empty() ? time : first_time_;
    TraceStep step{time - first_time_, line_, known->action, intern(path)};
    take_operands(step, rest);
    if (step.action != Action::kSync && step.action != Action::kMakeDirectory &&
        (trace_.paths[step.path].empty() ||
         (step.action == Action::kRename && trace_.paths[step.new_path].empty()))) {
      fail(EINVAL, "cannot {} the root directory", name);
    }
    trace_.steps.push_back(step);
  }

  // An operation that needs no offset or length may have them all the same, as in a table.
  void take_operands(TraceStep& step, std::span<const std::string> rest) {
    if (step.action == Action::kRename) {
      require_fields(rest, 1, "the new path");
      step.new_path = intern(rest[0]);
      rest = rest.subspan(1);
    } else if (step.action == Action::kTruncate) {
      require_fields(rest, 1, "the new size");
    } else if (step.action == Action::kRead || step.action == Action::kWrite ||
               step.action == Action::kTrim) {
      require_fields(rest, 2, "an offset and a length");
    }
    if (rest.size() > 2) {
      fail(EINVAL, "'{}' is one field too many; put a path with spaces or commas in quotes",
           rest[2]);
    }
    step.offset = rest.empty() ? 0 : parse_size(rest[0]);
    step.length = rest.size() < 2 ? 0 : parse_size(rest[1]);
    if (step.offset > lfs::kMaxFileBytes || step.length > lfs::kMaxFileBytes - step.offset) {
      fail(EINVAL, "the range lies beyond the largest file");
    }
    if (step.action == Action::kTruncate) {
      step.offset += std::exchange(step.length, 0);
    }
  }

  uint32_t intern(const std::string& typed) {
    if (const auto found = path_numbers_.find(typed); found != path_numbers_.end()) {
      return found->second;
    }
    const auto normal = std::filesystem::path("/" + typed).lexically_normal().relative_path();
    std::vector<std::string> names;
    for (const std::filesystem::path& name : normal) {
      if (name.native().size() > lfs::kMaxNameBytes) {
        fail(EINVAL, "a name is longer than {} bytes", lfs::kMaxNameBytes);
      }
      if (!name.empty()) {
        names.push_back(name);
      }
    }
    static constexpr uint64_t kBytesPerPath = 256;
    path_memory_bytes_ += kBytesPerPath + 3 * typed.size() + names.capacity() * sizeof(std::string);
    if (path_memory_bytes_ > kMaxPathMemoryBytes) {
      fail(EFBIG, "the trace's paths need more than the limit of {}; replay a part of it",
           format_size(kMaxPathMemoryBytes));
    }
    const auto [entry, is_new] = path_numbers_.emplace(normal, trace_.paths.size());
    if (is_new) {
      trace_.paths.push_back(std::move(names));
    }
    return path_numbers_[typed] = entry->second;
  }

  Trace& trace_;
  std::map<std::string, uint32_t> path_numbers_;  // as typed, and in normal form
  uint64_t path_memory_bytes_ = 0;
  uint64_t line_ = 0;
  int fio_version_ = 0;
  Duration first_time_{};
  Duration iolog_start_{};
  Duration latest_{};
};

}  // namespace

Trace parse_trace(std::istream& text, const std::string& name) {
  Trace trace{name};
  TraceParser parser(trace);
  std::string line;
  for (uint64_t number = 1;; ++number) {
    cli::fail_if_interrupted();
    try {
      if (!read_trace_line(*text.rdbuf(), line)) {
        break;
      }
      if (number > kMaxTraceLines) {
        fail(EFBIG, "a trace may have up to {} lines; replay a part of it", kMaxTraceLines);
      }
      parser.add_line(line, number);
    } catch (const Error& error) {
      fail(EINVAL, "{}, line {}: {}", name, number, error.what());
    }
  }
  if (trace.steps.empty()) {
    fail(EINVAL, "{}: the trace holds no operation", name);
  }
  return trace;
}

}  // namespace tracklfs::bench
