// Reading a process's memory, and finding an interpreter in it.

#include <dlfcn.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "probes/python/interpreter/loaded_module.hpp"
#include "probes/python/interpreter/runtime.hpp"
#include "probes/python/stack_dump.hpp"
#include "probes/python/stack_probe.hpp"
#include "support/collecting_sink.hpp"

namespace rv::python {
namespace {

using testing::IsSubstring;

TEST(RemoteMemory, RangesAfterAnUnreadableOneAreStillRead) {
  const std::size_t page = getpagesize();
  auto* pages = static_cast<char*>(
      mmap(nullptr, 3 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  std::fill_n(pages, page, 'a');
  std::fill_n(pages + 2 * page, page, 'c');
  ASSERT_EQ(mprotect(pages + page, page, PROT_NONE), 0);
  const auto start = reinterpret_cast<Address>(pages);

  MemoryCopy memory_copy;
  memory_copy.add(0, 4);
  memory_copy.add(start + page - 2, 4);
  memory_copy.add(start + 2 * page, 4);
  const RemoteMemory memory(getpid());
  memory.fill({&memory_copy});
  EXPECT_EQ(memory_copy.find(0, 4), "");
  EXPECT_EQ(memory_copy.find(start + page - 2, 2), "aa");
  EXPECT_EQ(memory_copy.find(start + page - 2, 4), "");
  EXPECT_EQ(memory_copy.find(start + 2 * page, 4), "cccc");
  EXPECT_EQ(memory.bytes(start + page - 2, 4), "");
  munmap(pages, 3 * page);
}

TEST(LoadedModule, FindsWhatTheDynamicLinkerFinds) {
  Dl_info libc{};
  ASSERT_NE(dladdr(dlsym(RTLD_DEFAULT, "getppid"), &libc), 0);
  const RemoteMemory memory(getpid());
  const auto loaded = LoadedModule::at(memory, reinterpret_cast<Address>(libc.dli_fbase));
  ASSERT_TRUE(loaded);
  for (const char* symbol : {"getppid", "getpriority", "gnu_get_libc_version"}) {
    EXPECT_EQ(loaded->find(symbol), reinterpret_cast<Address>(dlsym(RTLD_DEFAULT, symbol)));
  }
  EXPECT_EQ(loaded->find("_PyRuntime"), std::nullopt);
  EXPECT_FALSE(LoadedModule::at(memory, reinterpret_cast<Address>(&libc)));
}

TEST(CandidateModules, AreTheProgramAndThenAnyLibpython) {
  constexpr std::string_view kMaps =
      R"(1000-2000 r--p 00000000 08:01 7   /my env/lib/libpython3.12.so.1.0 (deleted)
2000-3000 r-xp 00001000 08:01 7   /my env/lib/libpython3.12.so.1.0 (deleted)
4000-5000 rw-p 00000000 00:00 0
5000-6000 r--p 00000000 08:01 8   /my env/bin/trainer
7000-8000 r--p 00000000 08:01 9   /libpython/libc.so.6
)";
  EXPECT_EQ(candidate_modules(kMaps, "/my env/bin/trainer"),
            (std::vector<Address>{0x5000, 0x1000}));
}

TEST(Denial, NamesWhatStandsInTheWay) {
  EXPECT_PRED_FORMAT2(IsSubstring, "--cap-add SYS_PTRACE", explain_denial(EPERM, 0).remedy);
  EXPECT_PRED_FORMAT2(IsSubstring, "runvitals record", explain_denial(EPERM, 1).remedy);
  EXPECT_PRED_FORMAT2(IsSubstring, "ptrace_scope is 2", explain_denial(EPERM, 2).cause);
  EXPECT_PRED_FORMAT2(IsSubstring, "reboot", explain_denial(EPERM, 3).remedy);
  EXPECT_PRED_FORMAT2(IsSubstring, "seccomp", explain_denial(ENOSYS, 1).remedy);
}

TEST(StackProbe, AJobWithoutPythonCostsNoRoundsAndNoNotice) {
  SubjectIds ids;
  StackProbe probe({}, ids);
  test::CollectingSink sink;
  const JobProcess job[] = {{.subject = ids.next(), .pid = getpid()}};
  probe.follow(kSecond, job, sink);
  probe.follow(4 * kSecond, job, sink);
  EXPECT_EQ(probe.next_due(), kForever);
  EXPECT_EQ(sink.notices(), "");
}

TEST(StackDump, SaysWhyThereAreNoStacks) {
  EXPECT_EQ(dump_stacks(getpid()).outcome, StackDump::Outcome::NotPython);
  for (const int pid : {0, -1, INT32_MAX}) {
    const StackDump dump = dump_stacks(pid);
    EXPECT_EQ(dump.outcome, StackDump::Outcome::Unreadable);
    EXPECT_PRED_FORMAT2(IsSubstring, "There is no process", dump.problem);
  }
}

}  // namespace
}  // namespace rv::python
