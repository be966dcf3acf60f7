// Usage: made_ranks DIRECTORY SECONDS NODES RANKS_ON_NODE node|rank [LATE_RANK [DEAD_NODE [HUNG]]]
// Writes a data-parallel run on a made-up clock, with a recorder for each node or for each rank.
// Samples come every 100 ms and stacks every 20 ms. A rank has a GPU and four loader workers, uses
// 3 cores and 8 GiB, and shares its node's cgroup. Nodes are node0, node1 and so on.
//   - LATE_RANK spends 30% of its time in log_samples, at train.py:31, while the others wait.
//   - The recordings of DEAD_NODE stop at the first whole minute from half way.
//   - For the last HUNG seconds, LATE_RANK stays in log_samples, and the recordings have no end.
// Each may be -1 for none.

#include <filesystem>
#include <fstream>
#include <iostream>
#include <map>
#include <mutex>

#include "made_node.hpp"
#include "model/format.hpp"
#include "os/parallel.hpp"
#include "stencil.hpp"
#include "store/attempts.hpp"
#include "store/index_writer.hpp"

namespace rv::test {
namespace {

// A few recordings are written, and the rest are copies with other names and ranks.
class Originals {
 public:
  explicit Originals(const std::string& directory) : scratch_(directory + "/original") {}

  std::string copy(const Scene& scene, const RunHeader& header, int first_rank, Nanos until) {
    std::unique_lock lock(mutex_);
    auto found = by_seed_.find(scene.seed);
    if (found == by_seed_.end()) {
      const std::vector<Subject> changing = write_scene(scene, scratch_);
      found = by_seed_.try_emplace(scene.seed, Stencil(scratch_, changing, kRoom), changing).first;
      std::filesystem::remove(scratch_);
    }
    lock.unlock();
    std::vector<Subject> subjects = found->second.second;
    for (Subject& subject : subjects) subject = placed(subject, first_rank, scene.ranks_on_node);
    std::string file;
    IndexWriter().add(found->second.first.copy(header, subjects, until), file);
    return file;
  }

 private:
  std::string scratch_;
  std::mutex mutex_;
  std::map<int, std::pair<Stencil, std::vector<Subject>>> by_seed_;
};

void write_ranks(const std::vector<std::string>& words) {
  const auto number = [&](std::size_t at) { return at < words.size() ? std::stoi(words[at]) : -1; };
  const std::string& directory = words.at(1);
  const int on_node = number(4);
  const int ranks_each = words.at(5) == "node" ? on_node : 1;
  const int tasks = number(3) * on_node / ranks_each;
  std::filesystem::create_directories(directory);
  Originals originals(directory);
  run_in_parallel(tasks, [&](int task) {
    const int first_rank = task * ranks_each;
    const int node = first_rank / on_node;
    Scene scene{number(2),
                ranks_each,
                on_node,
                number(6) >= 0,
                {},
                task % (ranks_each > 1 ? 2 : 5),
                std::max(number(8), 0)};
    if (number(6) >= first_rank && number(6) < first_rank + ranks_each) {
      scene.late_rank = number(6) - first_rank;
      scene.seed = -1;
    }
    const std::string host = format("node{}", node);
    const RunHeader header{.writer = {.host = host},
                           .command = {ranks_each > 1 ? "torchrun" : "python", "train.py"},
                           .interval = kMadeInterval,
                           .began = kMadeBegan,
                           .began_wall = kMadeBegan + kMadeWallOffset,
                           .launch = {"0123abcd", task, tasks},
                           .cpus = format("0-{}", 4 * on_node - 1)};
    const Nanos until = node == number(7) ? kMadeBegan + scene.seconds * kSecond / 2 : kForever;
    const RecordingPath path{directory, 1, WriterName{host, header.launch.id, task, tasks}.name()};
    std::ofstream file(path.segment(0), std::ios::binary);
    if (!(file << originals.copy(scene, header, first_rank, until)).flush())
      throw std::runtime_error("cannot write " + path.segment(0));
  });
}

}  // namespace
}  // namespace rv::test

int main(int count, char** arguments) {
  try {
    rv::test::write_ranks({arguments, arguments + count});
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
