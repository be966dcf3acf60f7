#pragma once

#include <map>
#include <string_view>

#include "model/rollup.hpp"

namespace rv {

enum class Role { Launcher, Trainer, LoaderWorker };

std::string_view name_of(Role role);

// The part that each process plays, for those where it shows.
std::map<SubjectId, Role> find_roles(const Rollup& rollup);

// The rank that each process works for. Unlike ProcessInfo's, it leaves out a launcher that has a
// number from an outer one, and takes in processes that have none in their environment.
std::map<SubjectId, int> find_ranks(const Rollup& rollup);

}  // namespace rv
