// Tests reach across all layers, so they name what they use without its layer.
#pragma once

namespace tracklfs {

namespace check {}
namespace cleaner {}
namespace cli {}
namespace control {}
namespace daemon {}
namespace device {}
namespace fuse {}
namespace geom {}
namespace journal {}
namespace lfs {}
namespace maintenance {}
namespace open {}
namespace raid {}
namespace sim {}
namespace papers {}

namespace test {
using namespace check;
using namespace cleaner;
using namespace cli;
using namespace control;
using namespace daemon;
using namespace device;
using namespace fuse;
using namespace geom;
using namespace journal;
using namespace lfs;
using namespace maintenance;
using namespace open;
using namespace raid;
using namespace sim;
using namespace papers;
}  // namespace test

}  // namespace tracklfs
