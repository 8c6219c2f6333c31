#include "base/printable.hpp"
#include "base/quantity.hpp"
#include "lfsdisk/commands.hpp"
#include "sim/layout.hpp"

namespace tracklfs::lfsdisk {
namespace {

void print_model_row(std::string_view name, std::string_view rpm, std::string_view capacity,
                     std::string_view tracks, std::string_view description) {
  fmt::print("{:<12} {:>6} {:>10} {:>8}  {}\n", printable(name), rpm, capacity, tracks,
             printable(description));
}

void print_model(const sim::DriveModel& model) {
  if (!model.rotates()) {
    print_model_row(model.name, "-", "any", "-", model.description);
    return;
  }
  const sim::Layout layout(model);
  print_model_row(model.name, fmt::format("{:.0f}", model.rpm),
                  format_size(layout.sectors() * kSectorBytes),
                  std::to_string(layout.track_count()), model.description);
}

int list_models(const cli::Arguments& arguments) {
  std::vector<sim::DriveModel> models;
  for (const std::string& name :
       arguments.operands().empty() ? sim::builtin_model_names() : arguments.operands()) {
    models.push_back(sim::load_model(name));
  }
  print_model_row("MODEL", "RPM", "CAPACITY", "TRACKS", "DRIVE");
  for (const sim::DriveModel& model : models) {
    print_model(model);
  }
  return 0;
}

}  // namespace

cli::Command models_command() {
  return {
      .name = "models",
      .purpose = "List the built-in drive models, or check the given ones",
      .operands = {"[MODEL...]"},
      .run = list_models,
      .details =
          "Any command takes sim:MODEL:IMAGE for a device. MODEL is a name from this list or a\n"
          "model file, and may have options, as in sim:x300+nocache+scaled:disk.img.",
  };
}

}  // namespace tracklfs::lfsdisk
