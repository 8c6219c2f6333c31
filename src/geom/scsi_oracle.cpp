#include "geom/scsi_oracle.hpp"

#include <algorithm>
#include <array>

namespace tracklfs::geom {
namespace {

using be16 = boost::endian::big_uint16_t;
using be64 = boost::endian::big_uint64_t;

constexpr uint8_t kSendDiagnostic = 0x1D;
constexpr uint8_t kReceiveDiagnosticResults = 0x1C;
constexpr uint8_t kPageFormat = 0x10;
constexpr uint8_t kPageCodeValid = 0x01;
constexpr uint8_t kTranslateAddressPage = 0x40;

constexpr uint8_t kShortBlockFormat = 0;
constexpr uint8_t kLongBlockFormat = 3;
constexpr uint8_t kPhysicalSectorFormat = 5;  // cylinder 3 bytes, head 1, sector 4
constexpr uint8_t kFormatMask = 0x07;
// RAREA, ALTSEC and ALTTRK: the sector lies in a reserved or a spare area.
constexpr uint8_t kMovedFlags = 0xE0;

struct DiagnosticCommand {
  uint8_t operation = 0;
  uint8_t flags = 0;
  uint8_t page = 0;
  be16 length = 0;
  uint8_t control = 0;
};
static_assert(sizeof(DiagnosticCommand) == 6);

struct TranslateAddress {
  uint8_t page = 0;
  uint8_t reserved = 0;
  be16 length = 0;  // of what follows it
  uint8_t supplied_format = 0;
  uint8_t translated_format = 0;
  be64 address = 0;
};
static_assert(sizeof(TranslateAddress) == 14);
constexpr uint16_t kOneAddressLength = 10;

}  // namespace

ScsiOracle::Translation ScsiOracle::translate(Sector sector) {
  const uint64_t block =
      byte_offset(device_.offset_on_drive + sector.value) / device_.logical_sector_bytes;
  const bool is_long = block > UINT32_MAX;
  const TranslateAddress question{
      kTranslateAddressPage, 0,
      kOneAddressLength,     is_long ? kLongBlockFormat : kShortBlockFormat,
      kPhysicalSectorFormat, is_long ? block : block << 32};
  const DiagnosticCommand send{kSendDiagnostic, kPageFormat, 0, sizeof question};
  std::array<std::byte, 128> reply{};
  const DiagnosticCommand receive{kReceiveDiagnosticResults, kPageCodeValid, kTranslateAddressPage,
                                  reply.size()};
  if (!target_.send(bytes_of(send), bytes_of(question)) ||
      !target_.receive(bytes_of(receive), reply)) {
    return {.refused = true};
  }
  const auto& answer = view_as<TranslateAddress>(reply);
  if (answer.page == kTranslateAddressPage && (answer.translated_format & kMovedFlags) != 0) {
    return {};
  }
  if (answer.page != kTranslateAddressPage || answer.length < kOneAddressLength ||
      (answer.translated_format & kFormatMask) != kPhysicalSectorFormat) {
    return {.refused = true};
  }
  return {static_cast<TrackName>(answer.address >> 32)};
}

std::optional<ScsiOracle::TrackName> ScsiOracle::track_of(Sector sector) {
  static constexpr uint64_t kMaxMovedSectors = 8;
  for (uint64_t back = 0; back <= std::min(kMaxMovedSectors * unit(), sector.value);
       back += unit()) {
    const Translation translation = translate(sector - back);
    if (translation.refused || translation.track) {
      return translation.track;
    }
  }
  return std::nullopt;
}

bool ScsiOracle::is_boundary(Sector sector) {
  const std::optional<TrackName> before = track_of(sector - unit());
  const std::optional<TrackName> after = before ? track_of(sector) : std::nullopt;
  return after && after != before;
}

std::optional<Sector> ScsiOracle::next_boundary(Sector sector) {
  static constexpr uint64_t kLargestTrack = 64 * kMiB / kSectorBytes;
  const std::optional<TrackName> track = track_of(sector);
  const Sector last{round_down(device_.whole().sectors, unit()) - unit()};
  Sector low = sector;
  std::optional<Sector> high;
  while (track && (high ? *high - low > unit() : low < std::min(last, sector + kLargestTrack))) {
    const Sector guess = high ? low + round_down((*high - low) / 2, unit())
                              : std::min(last, low + std::max(typical_sectors_, low - sector));
    const std::optional<TrackName> found = track_of(guess);
    if (!found) {
      return std::nullopt;
    }
    if (found == track) {
      low = guess;
    } else {
      high = guess;
    }
  }
  if (high) {
    typical_sectors_ = std::max(*high - sector, round_up(typical_sectors_ * 3 / 4, unit()));
  }
  return high;
}

}  // namespace tracklfs::geom
