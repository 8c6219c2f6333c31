// The input is taken once as a compressed cluster, and once as the data to make one of.
#pragma once

#include "fuzz/targets.hpp"

namespace tracklfs::test {

std::vector<std::string> cluster_seeds();
void fuzz_cluster(Bytes input);

}  // namespace tracklfs::test
