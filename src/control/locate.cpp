// What lies in some sectors of a drive.
#include "check/sector_owners.hpp"
#include "control/handlers.hpp"
#include "raid/member_places.hpp"

namespace tracklfs::control {

Json handle_locate(const AdminRequest& request) {
  const Extent sectors{Sector{request.arguments.at("sector").get<uint64_t>()},
                       request.arguments.at("count").get<uint64_t>()};
  const size_t member = request.arguments.at("member");
  raid::Array* array = raid::as_array(request.device);
  const raid::Drive member_drive =
      array != nullptr ? array->member_set().writable(member) : nullptr;
  const device::DeviceInfo& drive = member_drive ? member_drive->info() : request.device.info();
  if (!drive.whole().contains(sectors.start)) {
    fail(ERANGE, "{}: that sector lies beyond its end; check the drive's name, and the number",
         drive.name);
  }

  raid::MemberPlaces places;
  if (array != nullptr) {
    places = raid::places_on_member(*array, member, sectors);
  } else {
    for (Sector sector = sectors.start; sector < sectors.end(); sector += 1) {
      places.addresses.push_back(sector);
    }
  }
  update_usage(request.volume());
  uint64_t done = 0;
  check::SectorOwners owners(request.volume(), [&] {
    if (!carry_on(request.progress, done, places.addresses.size())) {
      fail(EINTR, "{}: interrupted", request.device.info().name);
    }
  });
  for (const Sector address : places.addresses) {
    owners.add(address);
    ++done;
  }
  std::vector<check::Finding> findings = owners.findings();
  if (places.parity_sectors > 0) {
    findings.push_back({"", "parity, which lfsctl scrub works out anew"});
  }
  if (places.other_sectors > 0) {
    findings.push_back({"", "the array's own labels and maps, or space that it does not use"});
  }
  Json contents = Json::array();
  for (const check::Finding& finding : findings) {
    contents.push_back(
        {{"path", finding.path.empty() ? Json() : Json(finding.path)}, {"holds", finding.what}});
  }
  return {{"contents", std::move(contents)}};
}

}  // namespace tracklfs::control
