#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "model/format.hpp"
#include "probes/linux/cgroup/cgroup_probe.hpp"
#include "support/collecting_sink.hpp"
#include "support/scratch_folder.hpp"

namespace rv::test {

// A probe over a folder that stands in for a machine with 64 GiB of RAM and cgroup version 2.
class CgroupFixture : public testing::Test {
 protected:
  static constexpr double kGiB = 1 << 30;
  static constexpr int kPid = 100;

  static std::string gib(double count) { return format("{:.0f}\n", count * kGiB); }

  static std::string memory_stat(double anonymous, double cache, double shared) {
    return "anon " + gib(anonymous) + "file " + gib(cache + shared) + "shmem " + gib(shared) +
           "anon_thp 4096\nfile_mapped 4096\ninactive_file " + gib(cache) + "active_file 0\n";
  }

  void mount(const std::string& mountinfo) const { root.write("proc/self/mountinfo", mountinfo); }

  void place(int pid, const std::string& membership) const {
    root.write(format("proc/{}/cgroup", pid), membership);
  }

  void set(const std::string& cgroup, ScratchFolder::Files files) const {
    for (const auto& [name, content] : files) {
      root.write(format("sys/fs/cgroup{}/{}", cgroup, name), content);
    }
  }

  void tick(double seconds, int pid = kPid, bool force = false) {
    probe.sample(static_cast<Nanos>(seconds * kSecond), pid, sink, force);
  }

  const Subject& subject(const std::string& path) const {
    for (const auto& [id, candidate] : sink.subjects) {
      if (candidate.as<CgroupInfo>()->path == path) return candidate;
    }
    throw std::runtime_error("no subject for " + path);
  }

  std::optional<double> latest(const std::string& path, Metric metric) const {
    return sink.latest(subject(path).id).get(metric);
  }

  using Paths = std::vector<std::string>;
  Paths paths() const {
    Paths all;
    for (const auto& [id, one] : sink.subjects) all.push_back(one.as<CgroupInfo>()->path);
    return all;
  }

  ScratchFolder root{
      {"proc/meminfo", "MemTotal:       67108864 kB\n"},
      {"proc/self/mountinfo",
       "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
       "30 22 0:26 / /sys/fs/cgroup rw,nosuid shared:9 - cgroup2 cgroup2 rw,nsdelegate\n"},
      {"proc/100/cgroup", "0::/job\n"},
      {"sys/fs/cgroup/cpu.stat", "usage_usec 1\n"}};
  SubjectIds ids;
  CollectingSink sink;
  CgroupProbe probe{root.path(), ids};
};

}  // namespace rv::test
