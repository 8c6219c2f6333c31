#include "raid/assembly.hpp"

#include <algorithm>
#include <bit>

#include "base/crc32c.hpp"
#include "base/log.hpp"
#include "base/quantity.hpp"
#include "base/random.hpp"
#include "raid/stripe_planner.hpp"

namespace tracklfs::raid {
namespace {

std::string joined_names(const std::vector<Drive>& drives) {
  std::string names;
  for (const Drive& drive : drives) {
    names += (names.empty() ? "" : ",") + drive->info().name;
  }
  return names;
}

StripePlan plan_behind(const std::vector<NewMember>& members, const ArrayLabel& label,
                       uint64_t fixed_chunk_bytes) {
  const Sector start = label.mirror_start + label.mirrored_sectors;
  const uint64_t min_bytes = byte_offset(start) + 4 * kMiB;
  std::vector<MemberSpace> spaces;
  for (const NewMember& member : members) {
    const device::DeviceInfo& info = member.drive->info();
    if (info.size_bytes < min_bytes) {
      fail(ENOSPC, "{}: is too small: it has {}, and a member of this array needs at least {}",
           info.name, format_size(info.size_bytes), format_size(min_bytes));
    }
    spaces.push_back({{start, info.whole().end() - start}, member.tracks});
  }
  if (fixed_chunk_bytes == 0) {
    const uint64_t bytes = members.front().drive->info().size_bytes;
    fixed_chunk_bytes = std::clamp(std::bit_floor(bytes / 2048), 64 * kKiB, kMiB);
  }
  return plan_stripes(std::move(spaces), Sector{label.mirrored_sectors}, fixed_chunk_bytes);
}

// Sorts drives into the places of one array, and keeps what is wrong with the rest.
class Assembler {
 public:
  Assembler(const std::vector<Drive>& drives, std::vector<std::string> troubles)
      : name_(joined_names(drives)), troubles_(std::move(troubles)) {
    for (const Drive& drive : drives) {
      if (std::optional<MemberLabel> label = read_label(*drive)) {
        labelled_.push_back({drive, std::move(*label)});
      } else {
        complain(*drive, "is not a member of an array, or cannot be read");
      }
    }
  }

  std::unique_ptr<Array> assemble(bool degraded) {
    if (labelled_.empty()) {
      refuse("no array is there; mklfs --raid5 makes one");
    }
    newest_ = newest_label();
    placed_.resize(newest_.members.size());
    StripeMap map = any_intact_map();
    for (const Labelled& candidate : labelled_) {
      place(candidate, map);
    }
    make_do_with_short_members();
    require_enough(degraded);
    for (const std::string& trouble : troubles_) {
      log(Severity::kWarning, "{}; going on without it", trouble);
    }
    mend_maps(map);
    return std::make_unique<Array>(name_, newest_, std::move(map), placed_);
  }

 private:
  struct Labelled {
    Drive drive;
    MemberLabel label;
    bool has_map = false;
  };

  // The array is the one that most of the drives belong to.
  ArrayLabel newest_label() const {
    const auto rank = [&](const Labelled& candidate) {
      const auto fellows = std::ranges::count_if(labelled_, [&](const Labelled& other) {
        return other.label.array.identity == candidate.label.array.identity;
      });
      return std::pair(fellows, candidate.label.array.epoch);
    };
    return std::ranges::max_element(labelled_, {}, rank)->label.array;
  }

  StripeMap any_intact_map() {
    std::optional<StripeMap> intact;
    for (Labelled& candidate : labelled_) {
      if (candidate.label.array.identity == newest_.identity) {
        std::optional<StripeMap> map = read_stripe_map(*candidate.drive, newest_);
        candidate.has_map = map.has_value();
        if (map) {
          intact = std::move(map);
        }
      }
    }
    if (!intact) {
      refuse("the stripe map is damaged on every member");
    }
    return std::move(*intact);
  }

  void place(const Labelled& candidate, const StripeMap& map) {
    const device::BlockDevice& drive = *candidate.drive;
    const size_t index = candidate.label.index;
    if (candidate.label.array.identity != newest_.identity) {
      complain(drive, "is foreign: it belongs to another array");
    } else if (!candidate.label.is_current(newest_)) {
      complain(drive, "is stale: the array was written without it, so it must be rebuilt");
    } else if (drive.info().whole().end() < map.member_end(index)) {
      short_.emplace_back(
          &candidate,
          fmt::format("is too small: it has {} bytes, and member {} needs {}",
                      drive.info().size_bytes, index + 1, byte_offset(map.member_end(index))));
    } else if (placed_[index]) {
      fail(EINVAL, "{} and {} are duplicates: both are member {} of {}; leave out the copy",
           placed_[index]->info().name, drive.info().name, index + 1, placed_.size());
    } else {
      placed_[index] = candidate.drive;
    }
  }

  // Where the array cannot do without them, what they still hold may at least be read.
  void make_do_with_short_members() {
    const bool needed = std::ranges::count(placed_, Drive()) > 1;
    for (const auto& [member, shortfall] : short_) {
      Drive& place = placed_[member->label.index];
      if (needed && !place && member->drive->info().read_only) {
        place = member->drive;
        log(Severity::kWarning, "{}: {}; the array can only be read", place->info().name,
            shortfall);
      } else {
        complain(*member->drive, shortfall);
      }
    }
  }

  void require_enough(bool degraded) {
    size_t lacking = 0;
    size_t absent = 0;
    std::string summary;
    for (size_t index = 0; index < placed_.size(); ++index) {
      if (!placed_[index] || newest_.members[index].state != MemberState::kActive) {
        ++lacking;
        absent += placed_[index] ? 0 : 1;
        summary += fmt::format("member {} of {} is {}; ", index + 1, placed_.size(),
                               placed_[index] ? "not yet rebuilt" : "missing");
      }
    }
    if (lacking > 1) {
      refuse(summary + "an array can do without only one, so name the others, joined by commas");
    }
    if (!degraded && absent > 0) {
      refuse(summary + "name it too, or mount with -o degraded and run lfsctl rebuild");
    }
    if (!degraded && !troubles_.empty()) {
      refuse("the array is complete without it, so leave it out");
    }
  }

  void mend_maps(const StripeMap& map) const {
    for (const Labelled& member : labelled_) {
      if (member.has_map || member.drive->info().read_only ||
          std::ranges::find(placed_, member.drive) == placed_.end()) {
        continue;
      }
      try {
        write_stripe_map(*member.drive, map);
        log(Severity::kWarning, "{}: rewrote its damaged stripe map", member.drive->info().name);
      } catch (const Error& error) {
        log(Severity::kWarning, "{}", error.what());
      }
    }
  }

  void complain(const device::BlockDevice& drive, std::string_view what) {
    troubles_.push_back(fmt::format("{}: {}", drive.info().name, what));
  }

  [[noreturn]] void refuse(std::string_view conclusion) const {
    std::string message = troubles_.empty() ? name_ + ": " : "";
    for (const std::string& trouble : troubles_) {
      message += trouble + "; ";
    }
    fail(ENODEV, "{}{}", message, conclusion);
  }

  std::string name_;
  std::vector<std::string> troubles_;
  std::vector<Labelled> labelled_;
  std::vector<std::pair<const Labelled*, std::string>> short_;  // each with what it lacks
  ArrayLabel newest_;
  std::vector<Drive> placed_;
};

}  // namespace

void require_fit_for_array(const device::BlockDevice& drive) {
  const device::DeviceInfo& info = drive.info();
  device::require_fit_to_format(info);
  if (info.read_only) {
    fail(EROFS, "{}: is read-only, so it cannot become a member", info.name);
  }
  if (info.physical_sector_bytes > kBlockBytes) {
    fail(EINVAL, "{}: has sectors of {} bytes, and a member's may have at most {}", info.name,
         info.physical_sector_bytes, kBlockBytes);
  }
}

ArrayPlan plan_array(const std::vector<NewMember>& members, const ArrayOptions& options) {
  if (members.size() < kMinMembers || members.size() > kMaxMembers) {
    fail(EINVAL, "an array has {} to {} members, joined by commas, not {}", kMinMembers,
         kMaxMembers, members.size());
  }
  invariant(options.mirrored_bytes > 0, "an array has a mirrored part");
  Random random(options.seed.value_or(entropy()));
  ArrayLabel label{options.uuid, random.next()};
  label.mirrored_sectors = round_up(options.mirrored_bytes, kBlockBytes) / kSectorBytes;
  std::vector<Drive> drives;
  for (const NewMember& member : members) {
    require_fit_for_array(*member.drive);
    label.members.push_back({random.next()});
    drives.push_back(member.drive);
  }
  for (uint64_t front_bytes = kMiB;; front_bytes *= 2) {
    label.mirror_start = sector_at(front_bytes);
    StripePlan plan = plan_behind(members, label, options.fixed_chunk_bytes);
    if (plan.map.stripe_count() == 0) {
      fail(ENOSPC, "{}: not one stripe fits; use smaller segments", joined_names(drives));
    }
    const std::vector<std::byte> encoded = plan.map.encode();
    if (byte_offset(kStripeMapStart) + encoded.size() <= front_bytes) {
      label.map_bytes = static_cast<uint32_t>(encoded.size());
      label.map_checksum = crc32c(encoded);
      return {label, std::move(plan.map), drives, plan.lost_share, plan.aligned_shares};
    }
  }
}

device::DeviceInfo ArrayPlan::info() const {
  return Array(joined_names(drives), label, map, drives).info();
}

std::unique_ptr<Array> create_array(const ArrayPlan& plan) {
  // Were this interrupted, the members of an old array might otherwise pass for that one.
  for (const Drive& drive : plan.drives) {
    erase_labels(*drive);
  }
  for (size_t index = 0; index < plan.drives.size(); ++index) {
    enrol_member(*plan.drives[index], {plan.label, index}, plan.map);
  }
  return std::make_unique<Array>(joined_names(plan.drives), plan.label, plan.map, plan.drives);
}

std::unique_ptr<Array> assemble_array(const std::vector<Drive>& drives, bool degraded,
                                      std::vector<std::string> unopened) {
  return Assembler(drives, std::move(unopened)).assemble(degraded);
}

}  // namespace tracklfs::raid
