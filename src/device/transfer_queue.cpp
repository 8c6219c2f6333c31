#include "device/transfer_queue.hpp"

#include <sys/eventfd.h>

#include <csignal>
#include <deque>
#include <thread>

#include "base/file_descriptor.hpp"
#include "device/ring.hpp"

namespace tracklfs::device {
namespace {

// A thread that leaves signals to the program's own threads.
std::thread start_io_thread(const std::function<void()>& body) {
  struct BlockedSignals {
    BlockedSignals() {
      sigset_t all;
      sigfillset(&all);
      pthread_sigmask(SIG_SETMASK, &all, &before);
    }
    ~BlockedSignals() { pthread_sigmask(SIG_SETMASK, &before, nullptr); }
    sigset_t before{};
  };
  const BlockedSignals blocked;
  std::thread thread(body);
  pthread_setname_np(thread.native_handle(), "lfs-io");
  return thread;
}

class RingQueue final : public TransferQueue {
 public:
  static constexpr unsigned kDepth = 128;  // one place is for the doorbell

  RingQueue(std::unique_ptr<Ring> ring, FileDescriptor doorbell)
      : ring_(std::move(ring)),
        doorbell_(std::move(doorbell)),
        thread_(start_io_thread([this] { serve(); })) {}

  ~RingQueue() override {
    {
      const std::lock_guard lock(mutex_);
      stopping_ = true;
    }
    eventfd_write(doorbell_.get(), 1);
    thread_.join();
  }

  void start(Transfer& transfer) override {
    std::unique_lock lock(mutex_);
    waiting_.push_back(&transfer);
    const bool first = waiting_.size() == 1;
    lock.unlock();
    if (first) {
      eventfd_write(doorbell_.get(), 1);
    }
  }

 private:
  void serve() {
    uint64_t rings = 0;
    ring_->watch(doorbell_.get(), rings);
    for (bool watching = true; watching || in_flight_ > 0;) {
      const auto [transfer, result] = ring_->next();
      if (transfer != nullptr && transfer->advance(result)) {
        --in_flight_;
      } else if (transfer != nullptr) {
        ring_->start(*transfer);
      }
      const bool stopping = admit_waiting();
      if (transfer == nullptr && stopping) {
        watching = false;
      } else if (transfer == nullptr) {
        ring_->watch(doorbell_.get(), rings);
      }
    }
  }

  // Returns whether the queue is stopping.
  bool admit_waiting() {
    std::unique_lock lock(mutex_);
    for (; !waiting_.empty() && in_flight_ < kDepth - 1; ++in_flight_) {
      ring_->start(*waiting_.front());
      waiting_.pop_front();
      // The kernel merges neighbours that it is sent together, and the drive is to order them.
      lock.unlock();
      ring_->send();
      lock.lock();
    }
    return stopping_;
  }

  std::unique_ptr<Ring> ring_;
  FileDescriptor doorbell_;
  unsigned in_flight_ = 0;
  std::mutex mutex_;
  std::deque<Transfer*> waiting_;
  bool stopping_ = false;
  std::thread thread_;
};

class BlockingQueue final : public TransferQueue {
 public:
  ~BlockingQueue() override {
    {
      const std::lock_guard lock(mutex_);
      stopping_ = true;
    }
    changed_.notify_all();
    for (std::thread& worker : workers_) {
      worker.join();
    }
  }

  void start(Transfer& transfer) override {
    constexpr size_t kMaxWorkers = 16;
    const std::lock_guard lock(mutex_);
    if (waiting_.size() >= idle_workers_ && workers_.size() < kMaxWorkers) {
      workers_.reserve(kMaxWorkers);
      workers_.push_back(start_io_thread([this] { serve(); }));
    }
    waiting_.push_back(&transfer);
    changed_.notify_one();
  }

 private:
  void serve() {
    std::unique_lock lock(mutex_);
    while (true) {
      ++idle_workers_;
      changed_.wait(lock, [this] { return stopping_ || !waiting_.empty(); });
      --idle_workers_;
      if (waiting_.empty()) {
        return;
      }
      Transfer* transfer = waiting_.front();
      waiting_.pop_front();
      lock.unlock();
      transfer->run();
      lock.lock();
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Transfer*> waiting_;
  size_t idle_workers_ = 0;
  bool stopping_ = false;
  std::vector<std::thread> workers_;
};

}  // namespace

std::unique_ptr<TransferQueue> make_transfer_queue(bool use_io_uring) {
  std::unique_ptr<Ring> ring = use_io_uring ? Ring::create(RingQueue::kDepth) : nullptr;
  FileDescriptor doorbell(eventfd(0, EFD_CLOEXEC));
  if (ring && doorbell) {
    return std::make_unique<RingQueue>(std::move(ring), std::move(doorbell));
  }
  return std::make_unique<BlockingQueue>();
}

}  // namespace tracklfs::device
