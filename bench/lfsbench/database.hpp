#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <memory>
#include <string>

struct sqlite3;
struct sqlite3_stmt;

namespace tracklfs::bench {

// A connection to a SQLite database, for one thread at a time. It waits for other connections'
// locks until Ctrl-C.
class Database {
 public:
  explicit Database(std::string path);

  // Runs one statement, with integers for its parameters. Returns the first value that it yields,
  // or an empty string. Statements are compiled once.
  std::string run(const std::string& sql, std::initializer_list<int64_t> parameters = {});

 private:
  struct Close {
    void operator()(sqlite3* connection) const;
    void operator()(sqlite3_stmt* statement) const;
  };

  sqlite3_stmt* compiled(const std::string& sql);
  [[noreturn]] void report_failure() const;

  std::string path_;
  std::unique_ptr<sqlite3, Close> connection_;
  std::map<std::string, std::unique_ptr<sqlite3_stmt, Close>> statements_;
};

}  // namespace tracklfs::bench
