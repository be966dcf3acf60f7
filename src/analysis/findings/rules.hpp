#pragma once

#include <optional>
#include <vector>

#include "analysis/findings/case.hpp"
#include "analysis/findings/death.hpp"

// Each rule has a file of its own, and adds what it finds. It may look at what earlier rules found.
namespace rv::findings {

using Findings = std::vector<Finding>;

bool has(const Findings& found, std::string_view id);

void find_oom_kill(const Case& run, Findings& found);
void find_shm_full(const Case& run, Findings& found);
void find_gpu_fault(const Case& run, Findings& found);
void find_gpu_memory_full(const Case& run, Findings& found);
void find_killed(const Case& run, Findings& found);
void find_failed(const Case& run, Findings& found);
void find_terminated(const Case& run, Findings& found);
void find_hang(const Case& run, Findings& found);
void find_memory_leak(const Case& run, Findings& found);
void find_descriptor_leak(const Case& run, Findings& found);
void find_input_bound(const Case& run, Findings& found);
void find_gpu_idle(const Case& run, Findings& found);
void find_io_bound(const Case& run, Findings& found);
void find_cpu_throttled(const Case& run, Findings& found);
void find_cpu_oversubscribed(const Case& run, Findings& found);
void find_gpu_throttled(const Case& run, Findings& found);
void find_gpu_unused(const Case& run, Findings& found);
void find_stray_context(const Case& run, Findings& found);
void find_survivors(const Case& run, Findings& found);
void find_oversized_request(const Case& run, Findings& found);

// Runs every rule on one recording.
Findings find_all(const Case& run);

// Worst first, and without those that the user asked to ignore.
void arrange(Findings& findings, const std::vector<std::string>& ignored);

}  // namespace rv::findings
