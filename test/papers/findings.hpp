#pragma once

#include <algorithm>

#include "base/error.hpp"
#include "papers/experiments.hpp"
#include "support/layers.hpp"

namespace tracklfs::test {

inline double measured(const Findings& findings, std::string_view name) {
  const auto figure = std::ranges::find(findings.figures, name, &Figure::name);
  if (figure == findings.figures.end()) {
    fail(ENOENT, "there is no figure {}", name);
  }
  return figure->measured;
}

}  // namespace tracklfs::test
