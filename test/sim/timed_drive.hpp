#pragma once

#include <deque>

#include "base/aligned_buffer.hpp"
#include "sim/blank_drive.hpp"
#include "support/layers.hpp"

namespace tracklfs::test {

// A blank drive whose requests say how many milliseconds they took.
class TimedDrive : public BlankDrive {
 public:
  explicit TimedDrive(const std::string& spec, uint64_t size_bytes = 4 * kGiB)
      : BlankDrive(load_model(spec), size_bytes),
        revolution_ms(ratio(60'000, load_model(spec).rpm)) {}

  MutableBytes memory(uint64_t sectors) { return buffer_.bytes().first(sectors * kSectorBytes); }

  double run(IoRequest request) {
    device.execute(request);
    device.check(request);
    return to_milliseconds(request.completed - request.submitted);
  }
  double read(Extent extent) { return run(IoRequest::read(extent.start, memory(extent.sectors))); }
  double write(Extent extent, bool durable = false) {
    return run(IoRequest::write(extent.start, memory(extent.sectors), durable));
  }
  double flush() { return run(IoRequest::flush()); }

  Extent random_block() {
    return {{random.below(device.info().size_bytes / kBlockBytes) * kSectorsPerBlock},
            kSectorsPerBlock};
  }

  // The mean for a read, with `outstanding` of them always at the drive.
  double random_reads(size_t outstanding) {
    static constexpr size_t kReads = 640;
    const TimePoint start = clock.now();
    for (size_t done = 0; done < kReads; done += outstanding) {
      std::deque<IoRequest> batch;
      while (batch.size() < outstanding) {
        device.submit(batch.emplace_back(IoRequest::read(random_block().start, memory(8))));
      }
      for (IoRequest& request : batch) {
        device.wait(request);
      }
    }
    return to_milliseconds(clock.now() - start) / kReads;
  }

  const double revolution_ms;
  Random random{1};

 private:
  AlignedBuffer buffer_{16 * kMiB};
};

}  // namespace tracklfs::test
