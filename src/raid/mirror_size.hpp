// A mirror's size. `member_bytes` is how much of each member it takes, with the labels at the end.
// Without that, it takes what the members have now, and never less than before.
#pragma once

#include "raid/array.hpp"

namespace tracklfs::raid {

// Where the mirror's addresses would end.
Sector mirror_end_with(Array& mirror, std::optional<uint64_t> member_bytes);
// Of the member that it takes most of.
uint64_t member_bytes_in_use(Array& mirror);

// Throws unless the mirror is whole, and each member is large enough.
void require_resizable(Array& mirror, std::optional<uint64_t> member_bytes);
// Durably. Nothing may lie beyond the new end. After a crash it has the old size or the new.
void resize_mirror(Array& mirror, std::optional<uint64_t> member_bytes);

}  // namespace tracklfs::raid
