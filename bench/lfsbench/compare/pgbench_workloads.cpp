// PostgreSQL's pgbench, against a server of our own on the mount.
#include <pwd.h>
#include <unistd.h>

#include <cmath>
#include <csignal>
#include <filesystem>
#include <optional>
#include <thread>

#include "cli/interrupt.hpp"
#include "lfsbench/compare/bench_file.hpp"
#include "lfsbench/compare/neighbour.hpp"
#include "lfsbench/compare/workloads.hpp"

namespace tracklfs::bench {
namespace {

// Debian keeps the server's programs off PATH, in a folder for each version.
std::string find_initdb() {
  std::string newest;
  std::error_code absent;
  for (const auto& version : std::filesystem::directory_iterator("/usr/lib/postgresql", absent)) {
    const std::string program = version.path() / "bin/initdb";
    if (std::filesystem::exists(program, absent) &&
        strverscmp(program.c_str(), newest.c_str()) > 0) {
      newest = program;
    }
  }
  return newest.empty() ? "initdb" : newest;
}

// It runs as nobody, since it refuses root, and listens only on a socket in a private folder.
class PostgresServer {
 public:
  explicit PostgresServer(const Trial& trial)
      : programs_(
            std::filesystem::canonical(cli::find_program(find_initdb()).value()).parent_path()),
        sockets_(trial.drive().scratch().path()) {
    const passwd* user = getpwnam("nobody");
    if (user == nullptr) {
      fail(ENOENT, "there is no user 'nobody' to run PostgreSQL as");
    }
    as_nobody_ = {"setpriv",
                  "--reset-env",
                  "--clear-groups",
                  fmt::format("--reuid={}", user->pw_uid),
                  fmt::format("--regid={}", user->pw_gid),
                  "env",
                  "-C",
                  "/"};
    const std::string data = trial.at("postgres");
    std::filesystem::create_directory(data);
    for (const std::string& folder : {data, sockets_.path()}) {
      if (chown(folder.c_str(), user->pw_uid, user->pw_gid) != 0) {
        fail_errno("{}: cannot give it to PostgreSQL", folder);
      }
    }
    cli::run_checked(command("initdb", {"--no-sync", "--auth=trust", "--no-locale", data}));
    cli::run_checked({"sync", "-f", data});
    process_.emplace(command("postgres", {"-D", data, "-k", sockets_.path(), "-h", ""}));
  }

  // An immediate shutdown, which also ends the server's other processes.
  ~PostgresServer() {
    process_->signal(SIGQUIT);
    process_->ends_within(std::chrono::minutes(1));
  }

  void wait_until_ready() {
    while (cli::Process(client("pg_isready", {"-d"})).wait().status != 0) {
      cli::fail_if_interrupted();
      if (process_->ends_within(std::chrono::milliseconds(100))) {
        fail(EIO, "PostgreSQL did not start: {}", process_->result().errors);
      }
    }
  }

  // The database's name follows `arguments`.
  Words client(const std::string& program, Words arguments) const {
    arguments.insert(arguments.begin(), {"-h", sockets_.path()});
    arguments.emplace_back("postgres");
    return command(program, arguments);
  }

  // Has the server read all its files, and send them nowhere. Needs PostgreSQL 15.
  void back_up() const {
    cli::run_checked(
        command("pg_basebackup", {"-h", sockets_.path(), "--target=blackhole", "--wal-method=none",
                                  "--checkpoint=fast", "--no-manifest"}));
  }

 private:
  Words command(const std::string& program, const Words& arguments) const {
    Words words = as_nobody_;
    words.push_back(programs_ / program);
    words.insert(words.end(), arguments.begin(), arguments.end());
    return words;
  }

  std::filesystem::path programs_;
  cli::ScratchFolder sockets_;
  Words as_nobody_;
  std::optional<cli::Process> process_;
};

void load_tables(PostgresServer& server, uint64_t scale) {
  server.wait_until_ready();
  cli::run_checked(server.client("pgbench", {"-iq", fmt::format("-s{}", scale)}));
  cli::run_checked(server.client("psql", {"-X", "-c", "CHECKPOINT"}));
}

double whole_seconds(const Trial& trial) {
  return std::ceil(to_seconds(trial.settings().time));
}

Score time_transactions(const Trial& trial, const PostgresServer& server, uint64_t clients) {
  const std::string output = cli::run_checked(server.client(
      "pgbench", {"-n", fmt::format("-c{}", clients), fmt::format("-T{}", whole_seconds(trial))}));
  constexpr std::string_view kLabel = "\ntps = ";
  const size_t label = output.find(kLabel);
  if (label == std::string::npos) {
    fail(EIO, "pgbench gave no rate: {}", output);
  }
  return {std::stod(output.substr(label + kLabel.size()))};
}

Score run_pgbench(const Trial& trial, uint64_t clients) {
  constexpr int kCheckpointsInARun = 3;
  PostgresServer server(trial);
  load_tables(server, trial.settings().scaled(8));
  // The server's own timer cannot be set below 30 s.
  const cli::Process checkpoints(
      server.client("psql", {"-X"}),
      fmt::format("CHECKPOINT \\watch {}\n", whole_seconds(trial) / kCheckpointsInARun));
  return time_transactions(trial, server, clients);
}

// A database larger than memory would take long to load. A plain file among the server's stands in
// for its cold tables, and leaves the page cache before each backup.
Score run_pgbench_beside_backup(Trial& trial) {
  const uint64_t cold_bytes = neighbour_bytes(trial);
  fill_near_half(trial);
  write_bulk_file(trial.at("cold"), cold_bytes);
  trial.remount();
  PostgresServer server(trial);
  load_tables(server, trial.settings().scaled(2));
  const std::string cold = trial.at("postgres/cold");
  std::filesystem::rename(trial.at("cold"), cold);
  std::filesystem::permissions(cold, std::filesystem::perms::others_read,
                               std::filesystem::perm_options::add);

  const auto back_up = [&] {
    const Stopwatch stopwatch;
    BenchFile(cold, O_RDONLY).drop_cached(0, cold_bytes);
    server.back_up();
    return stopwatch.seconds();
  };
  const double alone = back_up();
  std::optional<double> beside;
  Neighbour backups(1, [&](const Neighbour& self, size_t) {
    beside = back_up();
    while (self.goes_on()) {
      back_up();
    }
  });
  // A backup begins with a checkpoint and a new WAL file, which is a small part of a real one.
  std::this_thread::sleep_for(std::chrono::seconds(1));
  Score score = time_transactions(trial, server, 1);
  backups.stop();
  score.figures = {{"backup_seconds_alone", "backup s", alone},
                   {"backup_seconds_beside", "beside s", beside.value()}};
  return score;
}

}  // namespace

std::vector<CompareWorkload> pgbench_workloads() {
  const auto with_clients = [](uint64_t clients, const char* purpose) {
    return CompareWorkload{.name = fmt::format("pgbench-{}", clients),
                           .purpose = purpose,
                           .unit = "transactions/s",
                           .run = [clients](Trial& trial) { return run_pgbench(trial, clients); },
                           .needs = find_initdb()};
  };
  return {with_clients(1, "pgbench with one client, and checkpoints running"),
          with_clients(8, "pgbench with eight clients, and checkpoints running"),
          {.name = "pgbench-backup",
           .purpose = "pgbench with one client, beside pg_basebackup of uncached data",
           .unit = "transactions/s",
           .run = run_pgbench_beside_backup,
           .needs = find_initdb()}};
}

}  // namespace tracklfs::bench
