#pragma once

#include "fuzz/targets.hpp"

namespace tracklfs::test {

// An input's first byte says what the rest is: if 0, a stream; else the frames after the first,
// each a type (1), a length (2) and a payload, which get their checksums.
std::vector<std::string> stream_seeds();
void fuzz_stream(Bytes input);

}  // namespace tracklfs::test
