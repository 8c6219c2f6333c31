#pragma once

#include "lfs/format/records.hpp"
#include "lfs/store/transaction.hpp"

namespace tracklfs::lfs {

// Of a known type, and with no bits but those and the permissions.
bool is_valid_mode(uint32_t mode);
bool is_valid_name(std::string_view name);
// Throws unless `name` may stand in a directory.
void check_name(std::string_view name);

// Makes the change that `record` describes, or throws the errno that a caller
// should see. Live operations and replay both go through here, so they cannot differ.
// Returns the inode that lost its last name, if any.
std::optional<InodeNumber> apply_record(Transaction& tx, const Superblock& super,
                                        const Record& record);
// For a volume that may have gained incompatible features since `super` was read.
std::optional<InodeNumber> apply_record(Transaction& tx, const Superblock& super,
                                        const Record& record, uint64_t features);

}  // namespace tracklfs::lfs
