#include "analysis/roles.hpp"

#include <array>

namespace rv {
namespace {

// PyTorch names its workers; the kernel keeps 15 bytes of the longer name that some releases use.
bool is_loader_worker(const ProcessInfo& process) {
  return process.name == "pt_data_worker" || process.name == "pt_multiprocess";
}

}  // namespace

std::string_view name_of(Role role) {
  constexpr std::array kNames{"launcher", "trainer", "loader worker"};
  return kNames.at(static_cast<std::size_t>(role));
}

std::map<SubjectId, Role> find_roles(const Rollup& rollup) {
  std::map<SubjectId, Role> roles;
  const auto process_of = [&](SubjectId id) {
    const SubjectRollup* found = rollup.find(id);
    return found == nullptr ? nullptr : found->subject.as<ProcessInfo>();
  };
  for (const auto& [id, subject] : rollup.subjects) {
    const auto* process = subject.subject.as<ProcessInfo>();
    if (process == nullptr) continue;
    const ProcessInfo* parent = process_of(process->parent);
    if (is_loader_worker(*process)) {
      roles[id] = Role::LoaderWorker;
      if (parent != nullptr) roles.try_emplace(process->parent, Role::Trainer);
    } else if (process->rank && parent != nullptr && parent->rank != process->rank) {
      roles[id] = Role::Trainer;
      roles.try_emplace(process->parent, Role::Launcher);
    }
  }
  return roles;
}

}  // namespace rv
