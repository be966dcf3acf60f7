#include "model/signals.hpp"

#include <array>

#include "model/format.hpp"

namespace rv {

std::string signal_name(int signal) {
  // Linux's numbers on x86-64, aarch64 and ppc64le. glibc has a function for this only since 2.32.
  constexpr std::array kNames{"HUP",  "INT",    "QUIT", "ILL",   "TRAP", "ABRT", "BUS",  "FPE",
                              "KILL", "USR1",   "SEGV", "USR2",  "PIPE", "ALRM", "TERM", "STKFLT",
                              "CHLD", "CONT",   "STOP", "TSTP",  "TTIN", "TTOU", "URG",  "XCPU",
                              "XFSZ", "VTALRM", "PROF", "WINCH", "IO",   "PWR",  "SYS"};
  if (signal < 1 || signal > std::ssize(kNames)) return format("signal {}", signal);
  return format("SIG{}", kNames.at(signal - 1));
}

}  // namespace rv
