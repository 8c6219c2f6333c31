#include "raid/assembly.hpp"

#include <algorithm>
#include <bit>

#include "base/crc32c.hpp"
#include "base/log.hpp"
#include "base/quantity.hpp"
#include "base/random.hpp"
#include "raid/planned_drive.hpp"
#include "raid/stripe_planner.hpp"

namespace tracklfs::raid {
namespace {

// What overwrites the start of a drive seldom reaches further than this. So the volume begins
// behind it, unless a member is too small to spare that much.
constexpr uint64_t kExposedBytes = 4 * kMiB;
constexpr uint64_t kMinFarBytes = 256 * kKiB;

std::string joined_names(const std::vector<Drive>& drives) {
  std::string names;
  for (const Drive& drive : drives) {
    names += (names.empty() ? "" : ",") + drive->info().name;
  }
  return names;
}

StripePlan plan_behind(const std::vector<NewMember>& members, const ArrayLabel& label,
                       uint64_t far_bytes, uint64_t fixed_chunk_bytes) {
  const Sector start = label.mirror_start + label.mirrored_sectors;
  const uint64_t min_bytes = byte_offset(start) + 4 * kMiB;
  std::vector<MemberSpace> spaces;
  for (const NewMember& member : members) {
    const device::DeviceInfo& info = member.drive->info();
    if (info.size_bytes < min_bytes) {
      fail(ENOSPC, "{}: is too small: it has {}, and a member of this array needs at least {}",
           info.name, format_size(info.size_bytes), format_size(min_bytes));
    }
    const Sector end = sector_at(round_down(info.size_bytes, kBlockBytes) - far_bytes);
    spaces.push_back({{start, end - start}, member.tracks});
  }
  if (fixed_chunk_bytes == 0) {
    const uint64_t bytes = members.front().drive->info().size_bytes;
    fixed_chunk_bytes = std::clamp(std::bit_floor(bytes / 2048), 64 * kKiB, kMiB);
  }
  return plan_stripes(std::move(spaces), Sector{label.mirrored_sectors}, fixed_chunk_bytes,
                      label.level);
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
        complain(*drive, has_only_far_labels(*drive)
                             ? "its start has been overwritten; if it should still be a member, "
                               "erase any signature there with wipefs, and name it to fsck.lfs -y"
                             : "is not a member of an array, or cannot be read");
      }
    }
  }

  std::unique_ptr<Array> assemble(bool degraded) {
    if (labelled_.empty()) {
      refuse("no array is there; check the drives' names");
    }
    follow_new_identity();
    refuse_if_written_apart();
    newest_ = newest_label();
    placed_.resize(newest_.members.size());
    returning_.resize(placed_.size());
    StripeMap map = any_intact_map();
    for (const Labelled& candidate : labelled_) {
      place(candidate, map);
    }
    place_stale_members(map);
    make_do_with_short_members(map);
    require_enough(degraded);
    for (const std::string& trouble : troubles_) {
      log(Severity::kWarning, "{}; going on without it", trouble);
    }
    mend_maps(map);
    auto array = std::make_unique<Array>(name_, newest_, std::move(map), placed_);
    for (size_t index = 0; index < returning_.size(); ++index) {
      if (returning_[index]) {
        array->member_set().note_returning(index, returning_[index]);
      }
    }
    if (successor_) {
      array->member_set().readmit_successor(successor_);
    }
    return array;
  }

 private:
  struct Labelled {
    Drive drive;
    MemberLabel label;
  };

  // A crash may have come while the members were being given it.
  void follow_new_identity() {
    for (Labelled& member : labelled_) {
      ArrayLabel& label = member.label.array;
      if (std::ranges::any_of(labelled_, [&](const Labelled& other) {
            return label.next_identity != 0 && other.label.array.identity == label.next_identity;
          })) {
        label.identity = std::exchange(label.next_identity, 0);
      }
    }
  }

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

  void refuse_if_written_apart() const {
    for (auto left = labelled_.begin(); left != labelled_.end(); ++left) {
      for (auto right = std::next(left); right != labelled_.end(); ++right) {
        if (written_apart(left->label, right->label)) {
          refuse_halves(left->drive->info().name, right->drive->info().name);
        }
      }
    }
  }

  StripeMap any_intact_map() const {
    for (const Labelled& candidate : labelled_) {
      if (candidate.label.array.identity != newest_.identity) {
        continue;
      }
      if (std::optional<StripeMap> map = read_stripe_map(*candidate.drive, newest_)) {
        return std::move(*map);
      }
    }
    refuse("the stripe map is damaged on every member");
  }

  void place(const Labelled& candidate, const StripeMap& map) {
    const device::BlockDevice& drive = *candidate.drive;
    const size_t index = candidate.label.index;
    if (candidate.label.array.identity != newest_.identity) {
      complain(drive, "is foreign: it belongs to another array");
    } else if (candidate.label.is_successor(newest_)) {
      successor_ = candidate.drive;
    } else if (!candidate.label.is_current(newest_)) {
      stale_.push_back(&candidate);
    } else if (drive.info().whole().end() < map.member_end(index)) {
      short_.emplace_back(
          &candidate,
          fmt::format("is too small: it has {} bytes, and member {} needs {}",
                      drive.info().size_bytes, index + 1, byte_offset(map.member_end(index))));
    } else if (placed_[index]) {
      fail(EINVAL, "{} and {} are duplicates: both are member {} of {}; leave out the copy",
           placed_[index]->info().name, drive.info().name, index + 1, placed_.size());
    } else {
      placed_[index] = as_member(candidate, map);
    }
  }

  // Null if its own plan rules it out.
  Drive as_member(const Labelled& member, const StripeMap& map) {
    try {
      return with_its_plan(member.drive, member.label, map);
    } catch (const Error& error) {
      troubles_.emplace_back(error.what());
      return nullptr;
    }
  }

  void place_stale_members(const StripeMap& map) {
    for (const Labelled* member : stale_) {
      const size_t index = member->label.index;
      if (can_catch_up(member->label, newest_) && !placed_[index] && !returning_[index] &&
          member->drive->info().whole().end() >= map.member_end(index)) {
        returning_[index] = as_member(*member, map);
      } else {
        complain(*member->drive,
                 "is stale: the array was written without it, so it must be rebuilt");
      }
    }
  }

  // How many members may be lacking.
  size_t redundancy() const { return newest_.level == Level::kMirror ? placed_.size() - 1 : 1; }

  // Where the array cannot do without them, what they still hold may at least be read.
  void make_do_with_short_members(const StripeMap& map) {
    const bool needed = std::cmp_greater(std::ranges::count(placed_, Drive()), redundancy());
    for (const auto& [member, shortfall] : short_) {
      Drive& place = placed_[member->label.index];
      if (needed && !place && member->drive->info().read_only) {
        place = as_member(*member, map);
        log(Severity::kWarning, "{}: {}; the array can only be read", member->drive->info().name,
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
        absent += placed_[index] || returning_[index] ? 0 : 1;
        summary += fmt::format("member {} of {} is {}; ", index + 1, placed_.size(),
                               placed_[index]      ? "not yet rebuilt"
                               : returning_[index] ? "out of date"
                                                   : "missing");
      }
    }
    if (lacking > redundancy()) {
      refuse(summary +
             (newest_.level == Level::kMirror
                  ? "a mirror needs one member that is up to date, so name that too, after a comma"
                  : "an array can do without only one, so name the others, joined by commas"));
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
      if (member.drive->info().read_only ||
          std::ranges::find(placed_, member.drive, without_plan) == placed_.end()) {
        continue;
      }
      try {
        if (mend_stripe_map(*member.drive, {newest_, member.label.index}, map)) {
          log(Severity::kWarning, "{}: rewrote its damaged stripe map", member.drive->info().name);
        }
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
  std::vector<const Labelled*> stale_;
  ArrayLabel newest_;
  std::vector<Drive> placed_;
  std::vector<Drive> returning_;  // by place
  Drive successor_;
};

// Whether a member that is active now was active in `earlier` too. It has then had every write that
// was made under that label.
bool has_witness(const MemberLabel& earlier, const ArrayLabel& newest) {
  const std::vector<ArrayLabel::Member>& then = earlier.array.members;
  for (size_t index = 0; index < std::min(then.size(), newest.members.size()); ++index) {
    const ArrayLabel::Member& now = newest.members[index];
    if (index != earlier.index && then[index].identity == now.identity &&
        then[index].state == MemberState::kActive && now.state == MemberState::kActive) {
      return true;
    }
  }
  return false;
}

}  // namespace

void refuse_halves(std::string_view left, std::string_view right) {
  fail(ENOTUNIQ,
       "{0} and {1} were each written without the other, so each may hold files that the other "
       "lacks; to look at one, name it alone and mount it with -o ro,degraded; to keep {0} and "
       "erase {1}, run lfsctl rebuild {0} --onto {1} --force, or else swap the two",
       left, right);
}

bool can_catch_up(const MemberLabel& label, const ArrayLabel& newest) {
  if (newest.level != Level::kMirror || label.array.identity != newest.identity ||
      label.index >= newest.members.size() || label.array.epoch > newest.epoch + 1) {
    return false;
  }
  const ArrayLabel::Member& own = label.array.members[label.index];
  const ArrayLabel::Member& place = newest.members[label.index];
  if (own.identity != place.identity) {
    return false;
  }
  const bool has_left = place.state == MemberState::kFailed;
  if (has_left && label.array.epoch <= place.left_epoch + 1) {
    return true;
  }
  // It is a copy, or was not named, or was being taken back when the power failed. Or else it has
  // followed another history, whose writes may lie anywhere.
  return (!has_left || own.state != MemberState::kActive) && has_witness(label, newest);
}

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
  if (options.level == Level::kMirror && !is_member_count(options.level, members.size())) {
    fail(EINVAL, "a mirror has {} or {} members, joined by commas, not {}", kMinMirrorMembers,
         kMaxMirrorMembers, members.size());
  }
  if (!is_member_count(options.level, members.size())) {
    fail(EINVAL, "an array has {} to {} members, joined by commas, not {}", kMinMembers,
         kMaxMembers, members.size());
  }
  invariant(options.mirrored_bytes > 0, "an array has a mirrored part");
  Random random(options.seed.value_or(entropy()));
  ArrayLabel label{options.uuid, random.next()};
  label.mirrored_sectors = round_up(options.mirrored_bytes, kBlockBytes) / kSectorBytes;
  label.version = options.label_version;
  label.level = options.level;
  std::vector<Drive> drives;
  for (const NewMember& member : members) {
    require_fit_for_array(*member.drive);
    label.members.push_back({random.next()});
    drives.push_back(member.drive);
  }
  // Room for the labels and the map, at the start and again at the end.
  const bool far = label.version > 1;
  const bool roomy = std::ranges::all_of(
      drives, [](const Drive& drive) { return drive->info().size_bytes >= 4 * kExposedBytes; });
  for (uint64_t room_bytes = far ? kMinFarBytes : kMiB;; room_bytes *= 2) {
    label.mirror_start = sector_at(std::max(room_bytes, far && roomy ? kExposedBytes : kMiB));
    StripePlan plan = plan_behind(members, label, far ? room_bytes : 0, options.fixed_chunk_bytes);
    if (plan.map.stripe_count() == 0) {
      fail(ENOSPC, "{}: not one stripe fits; use smaller segments", joined_names(drives));
    }
    const std::vector<std::byte> encoded = plan.map.encode();
    if (byte_offset(kStripeMapStart) + encoded.size() <= room_bytes) {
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
