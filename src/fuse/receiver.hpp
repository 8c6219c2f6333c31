// The threads that take requests from the kernel.
//
// A wake-up costs more than most requests do. So one thread serves request after request, and
// polls for a few microseconds between them, on the sender's processor if it can. The others sleep
// on an epoll entry that is armed only while no thread is listening: one of them wakes exactly when
// a request would otherwise have to wait.
//
// The kernel wants room for the largest write at every read. Only a few such buffers are lent at
// once, and a short request is moved out of its buffer before it is served. So is one of
// middling size when they run short, since no request can be read while all are lent.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "base/budget.hpp"
#include "base/bytes.hpp"
#include "base/file_descriptor.hpp"
#include "fuse/poller.hpp"
#include "fuse/processors.hpp"
#include "fuse/relay.hpp"

namespace tracklfs::fuse {

class Receiver {
 public:
  // Returns false if no more requests should be taken.
  using Handler = std::function<bool(MutableBytes request)>;
  // Gives the processor of a thread. It may block.
  using Locator = std::function<std::optional<unsigned>(pid_t thread)>;

  // Serves `channel`, which it makes non-blocking, until the kernel hangs up.
  Receiver(int channel, size_t large_buffers, Handler handler, Locator locator = processor_of,
           Clock& clock = system_clock());
  // Stops, and waits for the requests that are being served.
  ~Receiver();

  // Becomes readable once it has stopped taking requests.
  int stopped_event() const { return stop_event_.get(); }

  // A handler calls this when all that it has left to do is a short reply. The request that the
  // reply provokes then wakes no other thread.
  static void nearly_done();

 private:
  void stop();
  void add_thread();
  void start_thread(bool as_deputy);
  void work(MutableBytes own_buffer);
  void serve_while_busy(MutableBytes own_buffer, bool may_poll);
  bool serve_next(MutableBytes own_buffer, bool may_poll, pid_t& distant_sender);
  void follow(pid_t sender);
  size_t read_request(MutableBytes buffer);
  void start_listening();
  void stop_listening();
  void arm();
  void disarm();

  const int channel_;
  const Handler handler_;
  const Locator locator_;
  const bool polls_;
  const FileDescriptor epoll_;
  const FileDescriptor stop_event_;

  Budget buffer_bytes_;
  std::atomic<bool> stopping_ = false;
  std::atomic<unsigned> sleepers_ = 0;
  std::atomic<unsigned> listeners_ = 0;  // threads that will look for a request before they block

  Poller poller_;
  Relay relay_;

  std::mutex threads_mutex_;
  std::vector<std::thread> threads_;
};

}  // namespace tracklfs::fuse
