#pragma once

#include <map>
#include <string_view>

#include "model/rollup.hpp"

namespace rv {

enum class Role { Launcher, Trainer, LoaderWorker };

std::string_view name_of(Role role);

// The part that each process plays, for those where it shows.
std::map<SubjectId, Role> find_roles(const Rollup& rollup);

}  // namespace rv
