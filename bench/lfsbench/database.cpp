#include "lfsbench/database.hpp"

#include <sqlite3.h>

#include <chrono>
#include <thread>

#include "base/error.hpp"
#include "cli/interrupt.hpp"

namespace tracklfs::bench {
namespace {

// SQLite's own handler backs off to 100 ms, which would leave a quick disk idle.
int wait_for_database_lock(void* /*context*/, int /*attempts*/) {
  std::this_thread::sleep_for(std::chrono::milliseconds(1));
  return cli::interrupted() ? 0 : 1;
}

}  // namespace

void Database::Close::operator()(sqlite3* connection) const {
  sqlite3_close(connection);
}

void Database::Close::operator()(sqlite3_stmt* statement) const {
  sqlite3_finalize(statement);
}

Database::Database(std::string path) : path_(std::move(path)) {
  sqlite3* connection = nullptr;
  const int status = sqlite3_open(path_.c_str(), &connection);
  connection_.reset(connection);
  if (status != SQLITE_OK) {
    report_failure();
  }
  sqlite3_busy_handler(connection, wait_for_database_lock, nullptr);
}

std::string Database::run(const std::string& sql, std::initializer_list<int64_t> parameters) {
  sqlite3_stmt* statement = compiled(sql);
  int position = 0;
  for (const int64_t parameter : parameters) {
    sqlite3_bind_int64(statement, ++position, parameter);
  }
  const int status = sqlite3_step(statement);
  const unsigned char* text = status == SQLITE_ROW ? sqlite3_column_text(statement, 0) : nullptr;
  std::string value = text != nullptr ? reinterpret_cast<const char*>(text) : "";
  if (sqlite3_reset(statement) != SQLITE_OK || (status != SQLITE_ROW && status != SQLITE_DONE)) {
    report_failure();
  }
  return value;
}

sqlite3_stmt* Database::compiled(const std::string& sql) {
  auto& statement = statements_[sql];
  if (!statement) {
    sqlite3_stmt* fresh = nullptr;
    if (sqlite3_prepare_v2(connection_.get(), sql.c_str(), -1, &fresh, nullptr) != SQLITE_OK) {
      report_failure();
    }
    statement.reset(fresh);
  }
  return statement.get();
}

void Database::report_failure() const {
  cli::fail_if_interrupted();
  fail(EIO, "{}: SQLite: {}", path_, sqlite3_errmsg(connection_.get()));
}

}  // namespace tracklfs::bench
