#pragma once

#include <optional>
#include <vector>

#include "analysis/findings/case.hpp"
#include "analysis/findings/death.hpp"
#include "analysis/findings/job_case.hpp"

// Each rule has a file of its own, and adds what it finds. It may look at what earlier rules found.
namespace rv::findings {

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
void find_survivors(const Case& run, Findings& found);

// These concern the whole attempt, and begin with what was found in each of its recordings.
void find_first_death(const JobCase& job, Findings& found);
void name_early_leaver(const JobCase& job, Findings& found);
void find_hung_ranks(const JobCase& job, Findings& found);
void find_straggler(const JobCase& job, Findings& found);
void find_gpu_unused(const JobCase& job, Findings& found);
void find_stray_context(const JobCase& job, Findings& found);
void find_oversized_request(const JobCase& job, Findings& found);
// Makes one finding of those that tell the same of different tasks.
void merge_alike(const JobCase& job, Findings& found);

// Each runs every rule of its kind.
Findings find_all(const Case& run);
Findings find_all(const JobCase& job);

// Worst first, and without those that the user asked to ignore.
void arrange(Findings& findings, const std::vector<std::string>& ignored);

}  // namespace rv::findings
