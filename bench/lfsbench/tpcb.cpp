#include "lfsbench/tpcb.hpp"

#include <atomic>
#include <nlohmann/json.hpp>

#include "base/random.hpp"
#include "cli/interrupt.hpp"
#include "cli/scratch_folder.hpp"
#include "lfsbench/commands.hpp"
#include "lfsbench/database.hpp"

namespace tracklfs::bench {
namespace {

constexpr int64_t kTellersPerBranch = 10;
constexpr int64_t kAccountsPerBranch = 100'000;

Database connect_to_bank(const std::string& path, const TpcbOptions& options) {
  Database bank(path);
  const std::string mode = options.write_ahead_log ? "wal" : "delete";
  if (bank.run("PRAGMA journal_mode = " + mode) != mode) {
    fail(ENOTSUP, "{}: SQLite cannot use journal mode {} on this file system", path, mode);
  }
  // With FULL, a crash could undo the deletion of a rollback journal, and so the commit.
  bank.run("PRAGMA synchronous = EXTRA");
  return bank;
}

// The filler makes rows of 100 bytes, and of 50 in the history, as the benchmark specifies.
void found_bank(const std::string& path, int64_t branches) {
  Database bank(path);
  bank.run("BEGIN");
  bank.run("CREATE TABLE history (account, teller, branch, delta, time, filler)");
  for (const auto& [table, per_branch] : {std::pair{"branches", int64_t{1}},
                                          {"tellers", kTellersPerBranch},
                                          {"accounts", kAccountsPerBranch}}) {
    bank.run(
        fmt::format("CREATE TABLE {} (id INTEGER PRIMARY KEY, branch, balance, filler)", table));
    const std::string insert = fmt::format("INSERT INTO {} VALUES (?, ?, 0, zeroblob(92))", table);
    for (int64_t id = 0; id < branches * per_branch; ++id) {
      cli::fail_if_interrupted();
      bank.run(insert, {id, id / per_branch});
    }
  }
  bank.run("COMMIT");
}

// Returns the amount paid in.
int64_t transact(Database& bank, Random& random, int64_t branches) {
  constexpr double kHomeBranchShare = 0.85;
  constexpr int64_t kLargestAmount = 999'999;
  const auto pick = [&](int64_t bound) { return static_cast<int64_t>(random.below(bound)); };
  const int64_t teller = pick(branches * kTellersPerBranch);
  const int64_t branch = teller / kTellersPerBranch;
  const bool at_home = branches == 1 || random.chance(kHomeBranchShare);
  const int64_t account_branch = at_home ? branch : (branch + 1 + pick(branches - 1)) % branches;
  const int64_t account = account_branch * kAccountsPerBranch + pick(kAccountsPerBranch);
  const int64_t delta = pick(2 * kLargestAmount + 1) - kLargestAmount;

  bank.run("BEGIN IMMEDIATE");
  bank.run("UPDATE accounts SET balance = balance + ? WHERE id = ?", {delta, account});
  bank.run("SELECT balance FROM accounts WHERE id = ?", {account});
  bank.run("UPDATE tellers SET balance = balance + ? WHERE id = ?", {delta, teller});
  bank.run("UPDATE branches SET balance = balance + ? WHERE id = ?", {delta, branch});
  bank.run("INSERT INTO history VALUES (?, ?, ?, ?, strftime('%s'), zeroblob(24))",
           {account, teller, branch, delta});
  bank.run("COMMIT");
  return delta;
}

void audit_bank(const std::string& path, size_t transactions, int64_t paid_in) {
  Database bank(path);
  const auto expect = [&](const char* query, auto expected) {
    const std::string found = bank.run(query);
    if (found != std::to_string(expected)) {
      fail(EIO, "{}: the books are wrong: '{}' gives {}, not {}", path, query, found, expected);
    }
  };
  expect("SELECT count(*) FROM history", transactions);
  expect("SELECT coalesce(sum(delta), 0) FROM history", paid_in);
  expect("SELECT sum(balance) FROM accounts", paid_in);
  expect("SELECT sum(balance) FROM tellers", paid_in);
  expect("SELECT sum(balance) FROM branches", paid_in);
}

void print_tpcb(const TpcbOptions& options, const TpcbResult& result, bool as_json) {
  const char* mode = options.write_ahead_log ? "wal" : "rollback";
  const LatencySamples& latencies = result.latencies;
  if (as_json) {
    const nlohmann::ordered_json json = {{"scale", options.scale},
                                         {"clients", options.clients},
                                         {"journal_mode", mode},
                                         {"transactions", latencies.count()},
                                         {"seconds", result.seconds},
                                         {"transactions_per_second", result.per_second()},
                                         {"latency_ms", latencies.to_json()}};
    fmt::print("{}\n", json.dump(2));
    return;
  }
  fmt::print("TPC-B: {:.1f} transactions a second ({} in {:.2f} s; scale {}, clients {}, {})\n",
             result.per_second(), latencies.count(), result.seconds, options.scale, options.clients,
             mode);
  fmt::print("Latency: median {:.2f} ms, p99 {:.2f} ms, worst {:.2f} ms. The balances agree.\n",
             latencies.milliseconds_at(0.5), latencies.milliseconds_at(0.99),
             latencies.milliseconds_at(1));
}

int tpcb_main(const cli::Arguments& arguments) {
  TpcbOptions options;
  options.scale = arguments.number("scale", 1, 100'000).value_or(options.scale);
  options.clients = arguments.number("clients", 1, 256).value_or(options.clients);
  options.write_ahead_log =
      arguments.choice("journal-mode", {"wal", "rollback", "delete"}).value_or("wal") == "wal";
  options.transactions = arguments.number("transactions", 1, INT64_MAX).value_or(UINT64_MAX);
  options.time = arguments.duration("time").value_or(arguments.has("transactions") ? Duration::max()
                                                                                   : options.time);
  cli::catch_interrupts();
  print_tpcb(options, run_tpcb(arguments.operand(0), options), arguments.has("json"));
  return 0;
}

}  // namespace

TpcbResult run_tpcb(const std::string& folder, const TpcbOptions& options) {
  const cli::ScratchFolder scratch(folder);
  const std::string path = scratch / "bank.db";
  const auto branches = static_cast<int64_t>(options.scale);
  found_bank(path, branches);

  std::vector<std::optional<Database>> connections(options.clients);
  for (std::optional<Database>& connection : connections) {
    connection = connect_to_bank(path, options);
  }
  std::vector<LatencySamples> latencies(options.clients);
  std::atomic<uint64_t> started = 0;
  std::atomic<int64_t> paid_in = 0;
  const Stopwatch whole;
  run_on_threads(options.clients, [&](size_t client) {
    // A client that fails closes its connection, so the others do not wait for its lock.
    Database bank = std::move(*connections[client]);
    Random random(client);
    while (whole.within(options.time) && started++ < options.transactions) {
      const Stopwatch one;
      paid_in += transact(bank, random, branches);
      latencies[client].add(one.elapsed());
    }
    connections[client] = std::move(bank);
  });

  TpcbResult result{whole.seconds()};
  for (const LatencySamples& client : latencies) {
    result.latencies.add(client);
  }
  connections.clear();
  audit_bank(path, result.latencies.count(), paid_in);
  return result;
}

cli::Command tpcb_command() {
  return {.name = "tpcb",
          .purpose = "Runs TPC-B on SQLite, with durable commits, on any file system.",
          .operands = {"DIR"},
          .options = {{"scale", "N", "branches of 100,000 accounts (default 1)"},
                      {"clients", "N", "connections at once (default 1)"},
                      {"journal-mode", "MODE", "wal (default) or rollback"},
                      {"time", "DURATION", "how long to run (default 10s)"},
                      {"transactions", "N", "stop after this many"},
                      {"json", "", "print JSON"}},
          .run = tpcb_main};
}

}  // namespace tracklfs::bench
