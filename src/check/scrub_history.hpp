// A volume's memory of its scrubs. The next checkpoint stores a change.
#pragma once

#include "lfs/raw_access.hpp"

namespace tracklfs::check {

inline lfs::ScrubHistory scrub_history(lfs::Volume& volume) {
  return lfs::RawAccess(volume).store.transact(
      [](const lfs::Transaction& tx) { return tx.state().scrubs; });
}

inline void note_scrub_bookmark(lfs::Volume& volume, const lfs::ScrubBookmark& bookmark) {
  lfs::RawAccess(volume).store.transact(
      [&](lfs::Irreversible& tx) { tx.state().scrubs.unfinished = bookmark; });
}

inline void note_finished_scrub(lfs::Volume& volume, const lfs::ScrubHistory& history) {
  lfs::RawAccess(volume).store.transact(
      [&](lfs::Irreversible& tx) { tx.state().scrubs = history; });
}

}  // namespace tracklfs::check
