#include "daemon/process.hpp"

#include <malloc.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <syslog.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <vector>

#include "base/error.hpp"
#include "base/file_descriptor.hpp"
#include "base/log.hpp"
#include "base/units.hpp"
#include "cli/scheduling.hpp"

namespace tracklfs::daemon {
namespace {

int stop_signal_event = -1;

void note_stop_signal(int /*signal*/) {
  const int saved = errno;
  eventfd_write(stop_signal_event, 1);
  errno = saved;
}

void send_to_syslog(Severity severity, std::string_view message) {
  constexpr std::array kPriorities{LOG_INFO, LOG_WARNING, LOG_ERR};
  syslog(kPriorities.at(static_cast<size_t>(severity)), "%.*s", static_cast<int>(message.size()),
         message.data());
}

// Whoever started the daemon may be waiting for these to close.
std::vector<int> inherited_descriptors() {
  std::vector<int> descriptors;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    descriptors.push_back(std::stoi(entry.path().filename()));
  }
  std::erase_if(descriptors,
                [](int number) { return number <= STDERR_FILENO || fcntl(number, F_GETFD) != 0; });
  return descriptors;
}

void leave_terminal(const std::vector<int>& inherited) {
  setsid();
  openlog("tracklfs", LOG_PID, LOG_DAEMON);
  set_log_sink(send_to_syslog);
  std::filesystem::current_path("/");
  const FileDescriptor null = FileDescriptor::open("/dev/null", O_RDWR);
  for (const int standard : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    dup2(null.get(), standard);
  }
  for (const int descriptor : inherited) {
    close(descriptor);
  }
}

int await_child(pid_t child, const FileDescriptor& news) {
  char byte = 0;
  if (TEMP_FAILURE_RETRY(read(news.get(), &byte, 1)) == 1) {
    return 0;
  }
  int status = 0;
  if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) != child || !WIFEXITED(status)) {
    fail(ECHILD, "the daemon died while it was starting: {}", strsignal(WTERMSIG(status)));
  }
  return WEXITSTATUS(status);
}

}  // namespace

void occupy_standard_descriptors() {
  FileDescriptor null = FileDescriptor::open("/dev/null", O_RDWR);
  while (null.get() <= STDERR_FILENO) {
    null.release();
    null = FileDescriptor::open("/dev/null", O_RDWR);
  }
}

void enter_mount_namespace(const std::string& id_or_file) {
  const bool is_id = id_or_file.find_first_not_of("0123456789") == std::string::npos;
  const std::string path = is_id ? fmt::format("/proc/{}/ns/mnt", id_or_file) : id_or_file;
  if (setns(FileDescriptor::open(path, O_RDONLY | O_NONBLOCK).get(), CLONE_NEWNS) != 0) {
    const int code = errno;
    fail(code, "{}: cannot enter it: {}", path,
         code == EINVAL ? "it is no mount namespace; give a process id, or its /proc/PID/ns/mnt"
                        : error_text(code));
  }
}

int run_in_background(const std::function<int(const Ready& ready)>& serve) {
  const std::vector<int> inherited = inherited_descriptors();
  std::array<int, 2> ends{};
  const pid_t child = pipe2(ends.data(), O_CLOEXEC) == 0 ? fork() : -1;
  if (child < 0) {
    fail_errno("cannot start the daemon");
  }
  const FileDescriptor news(ends[0]);
  FileDescriptor announcer(ends[1]);
  if (child > 0) {
    announcer = {};
    return await_child(child, news);
  }
  return serve([&] {
    leave_terminal(inherited);
    [[maybe_unused]] const ssize_t sent = write(announcer.get(), "", 1);
  });
}

void prepare_to_serve() {
  // Cached blocks are made by one thread and freed by another, so each further arena could grow
  // to the size of the whole cache. And segment buffers come and go too often to be mapped anew.
  mallopt(M_ARENA_MAX, 1);
  mallopt(M_MMAP_THRESHOLD, 16 * kMiB);
  mallopt(M_TRIM_THRESHOLD, 32 * kMiB);

  std::ofstream("/proc/self/oom_score_adj") << -1000;
  prctl(PR_SET_IO_FLUSHER, 1, 0, 0, 0);
  cli::ask_for_prompt_wakeups();
  std::signal(SIGPIPE, SIG_IGN);
}

int catch_stop_signals() {
  stop_signal_event = eventfd(0, EFD_CLOEXEC);
  if (stop_signal_event < 0) {
    fail_errno("cannot catch signals");
  }
  for (const int signal : {SIGTERM, SIGINT, SIGHUP}) {
    std::signal(signal, note_stop_signal);
  }
  return stop_signal_event;
}

}  // namespace tracklfs::daemon
