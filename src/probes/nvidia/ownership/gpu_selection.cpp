#include "probes/nvidia/ownership/gpu_selection.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "model/error.hpp"
#include "model/format.hpp"
#include "model/text.hpp"

namespace rv {
namespace {

using Positions = std::vector<std::size_t>;

constexpr unsigned kLargestGpuNumber = 1023;

bool consists_of(std::string_view text, std::string_view characters) {
  return !text.empty() && text.find_first_not_of(characters) == std::string_view::npos;
}

bool has_uuid_prefix(std::string_view lower) {
  return lower.starts_with("gpu-") || lower.starts_with("mig-");
}

// PyTorch prints UUIDs without "GPU-". Eight hex digits are enough to tell one from a number or a
// range.
bool is_uuid(std::string_view lower) {
  constexpr std::string_view kHex = "0123456789abcdef";
  if (has_uuid_prefix(lower)) return lower.size() > 4;
  return lower.size() >= 8 && consists_of(lower.substr(0, 8), kHex) &&
         consists_of(lower, "0123456789abcdef-");
}

std::optional<unsigned> gpu_number(std::string_view lower) {
  if (lower.starts_with("gpu")) lower.remove_prefix(3);  // Our outputs say "GPU0".
  const auto number = parse_integer<unsigned>(lower);
  return number && *number <= kLargestGpuNumber ? number : std::nullopt;
}

void add_names(std::string_view word, std::vector<std::string>& names) {
  const std::string lower = to_lower(word);
  if (is_uuid(lower)) {
    names.emplace_back(word);
    return;
  }
  const std::size_t dash = lower.find('-');
  const auto first = gpu_number(lower.substr(0, dash));
  const auto last = dash == std::string::npos ? first : gpu_number(lower.substr(dash + 1));
  if (!first || !last || *last < *first) {
    throw UsageError(format(
        "'{}' does not name a GPU. Give numbers or UUIDs as `nvidia-smi -L` shows them (such as "
        "0,2 or GPU-5e3c), 'all' or 'none'.",
        word));
  }
  for (unsigned number = *first; number <= *last; ++number) names.push_back(format("{}", number));
}

bool begins(const std::string& uuid, const std::string& lower) {
  const std::string whole = to_lower(uuid);
  if (has_uuid_prefix(lower) || !has_uuid_prefix(whole)) return whole.starts_with(lower);
  return std::string_view(whole).substr(4).starts_with(lower);
}

// Drivers before 470 name a slice by its parent and its instances.
bool names_slice(const GpuDevice& device, const std::string& lower) {
  if (!device.slice) return false;
  return begins(device.uuid, lower) ||
         lower == to_lower(format("MIG-{}/{}/{}", device.board_uuid, device.slice->gpu_instance,
                                  device.slice->compute_instance));
}

template <class Predicate>
Positions positions_where(std::span<const GpuDevice> devices, Predicate matches) {
  Positions found;
  for (std::size_t position = 0; position < devices.size(); ++position) {
    if (matches(devices[position])) found.push_back(position);
  }
  return found;
}

// Returns one device for each physical GPU. CUDA shows a process only the first slice of a GPU with
// MIG.
Positions boards_of(std::span<const GpuDevice> devices) {
  int last_index = -1;
  return positions_where(devices, [&](const GpuDevice& device) {
    return std::exchange(last_index, device.index) != device.index;
  });
}

std::optional<std::string_view> variable(const Variables& environment, const char* name) {
  const auto found = environment.find(name);
  if (found == environment.end()) return std::nullopt;
  return found->second;
}

// By default CUDA numbers the fastest GPU first, and keeps equal GPUs in bus order.
bool cuda_keeps_bus_order(std::span<const GpuDevice> devices, const Variables& environment) {
  if (devices.size() <= 1) return true;
  if (std::ranges::any_of(devices, [](const auto& each) { return each.slice.has_value(); })) {
    return false;
  }
  return variable(environment, "CUDA_DEVICE_ORDER") == "PCI_BUS_ID" ||
         std::ranges::all_of(devices,
                             [&](const auto& each) { return each.name == devices[0].name; });
}

std::optional<std::size_t> visible_entry(std::span<const GpuDevice> devices, std::string_view entry,
                                         bool by_uuid) {
  if (by_uuid) {
    if (!has_uuid_prefix(to_lower(entry))) return std::nullopt;
    const Positions found = find_gpus(devices, entry);
    return found.empty() ? std::nullopt : std::optional(found.front());
  }
  const Positions boards = boards_of(devices);
  const auto number = parse_integer<std::size_t>(entry);
  return number && *number < boards.size() ? std::optional(boards[*number]) : std::nullopt;
}

}  // namespace

GpuSelection parse_gpu_selection(std::string_view text) {
  using enum GpuSelection::Mode;
  const std::string whole = to_lower(trim(text));
  if (whole == "auto") return {};
  if (whole == "all") return {.mode = All};
  // An empty value, as in --gpus "$CUDA_VISIBLE_DEVICES", means no GPUs, as it does to CUDA.
  if (whole.empty() || whole == "none" || whole == "-1") return {.mode = None};

  std::string spaced(text);
  std::ranges::replace(spaced, ',', ' ');
  GpuSelection selection{.mode = Named};
  std::string_view rest = spaced;
  for (auto word = take_word(rest); !word.empty(); word = take_word(rest)) {
    add_names(word, selection.names);
  }
  if (selection.names.empty()) selection.mode = None;
  return selection;
}

Positions find_gpus(std::span<const GpuDevice> devices, std::string_view name) {
  const std::string lower = to_lower(name);
  if (!is_uuid(lower)) {
    const auto number = parse_integer<int>(lower);
    return positions_where(devices, [&](const auto& device) { return number == device.index; });
  }
  Positions found = positions_where(
      devices, [&](const auto& device) { return begins(device.board_uuid, lower); });
  if (!found.empty()) {
    return devices[found.front()].index == devices[found.back()].index ? found : Positions{};
  }
  found = positions_where(devices, [&](const auto& device) { return names_slice(device, lower); });
  return found.size() == 1 ? found : Positions{};
}

std::string list_gpus(std::span<const GpuDevice> devices) {
  std::vector<std::string> items;
  for (const GpuDevice& device : devices) {
    items.push_back(format("{} ({}, {})", device.index, device.name, device.uuid));
  }
  return items.empty() ? "none" : join(items, ", ");
}

CudaNumbering cuda_numbering(std::span<const GpuDevice> devices, const Variables& environment) {
  const bool ordered = cuda_keeps_bus_order(devices, environment);
  const auto visible = variable(environment, "CUDA_VISIBLE_DEVICES");
  if (!visible) return {boards_of(devices), ordered};

  // The first entry decides between numbers and UUIDs, and the first invalid one ends the list.
  const bool by_uuid = has_uuid_prefix(to_lower(trim(*visible)));
  Positions chosen;
  for (const std::string_view entry : split(*visible, ',')) {
    const auto position = visible_entry(devices, trim(entry), by_uuid);
    if (!position) break;
    if (std::ranges::count(chosen, *position) != 0) return {};
    chosen.push_back(*position);
  }
  return {chosen, by_uuid || ordered || chosen.empty()};
}

std::optional<std::size_t> cuda_index_in(std::string_view name) {
  if (name == "cuda") return 0;
  if (is_uuid(name)) return std::nullopt;
  return parse_integer<std::size_t>(name.starts_with("cuda:") ? name.substr(5) : name);
}

Positions find_job_gpus(std::span<const GpuDevice> devices, std::string_view name,
                        const Variables& environment) {
  const std::string lower = to_lower(name);
  if (is_uuid(lower)) return find_gpus(devices, name);
  const Positions visible = cuda_numbering(devices, environment).devices;
  const auto index = cuda_index_in(lower);
  return index && *index < visible.size() ? Positions{visible[*index]} : Positions{};
}

Positions scheduled_gpus(std::span<const GpuDevice> devices, const Variables& environment) {
  for (const char* name : {"SLURM_STEP_GPUS", "SLURM_JOB_GPUS", "NVIDIA_VISIBLE_DEVICES"}) {
    const auto value = variable(environment, name);
    if (!value || value->empty()) continue;
    GpuSelection given;
    try {
      given = parse_gpu_selection(*value);
    } catch (const UsageError&) {
      continue;  // Such as "void".
    }
    // CUDA container images set "all" for every job, so only a list shows an assignment.
    if (given.mode != GpuSelection::Mode::Named) continue;

    Positions found;
    if (given.names.size() >= devices.size()) {
      // The numbers are the host's, and the job sees only its own devices, numbered from 0.
      found.resize(devices.size());
      std::iota(found.begin(), found.end(), std::size_t{0});
      return found;
    }
    for (const std::string& each : given.names) {
      for (const std::size_t position : find_gpus(devices, each)) found.push_back(position);
    }
    return found;
  }
  return {};
}

}  // namespace rv
