#include "recorder/supervision/shared_job_state.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <new>

#include "model/error.hpp"
#include "os/file.hpp"

namespace rv {

SharedJobState& SharedJobState::create() {
  void* page = mmap(nullptr, sizeof(SharedJobState), PROT_READ | PROT_WRITE,
                    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) throw Error("cannot map memory: " + error_text(errno));
  auto* job_state = new (page) SharedJobState;
  job_state->supervisor = getpid();
  return *job_state;
}

int SharedJobState::claim_job(int pid) {
  int winner = 0;
  return job.compare_exchange_strong(winner, pid) ? pid : winner;
}

std::vector<int> SharedJobState::helpers() const {
  std::vector<int> pids{supervisor, follower, witness};
  std::erase(pids, 0);
  return pids;
}

}  // namespace rv
