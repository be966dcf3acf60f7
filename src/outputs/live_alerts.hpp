#pragma once

#include <string>

#include "analysis/summary.hpp"
#include "os/file.hpp"
#include "store/claims.hpp"

namespace rv {

// What must be said before the job ends, because there may be no later chance: a hang, and memory
// near its limit. It goes to standard error, and with the findings to the status file.
class LiveAlerts {
 public:
  // `status_path` is empty for no status file.
  LiveAlerts(const Run& run, const std::string& status_path);

  void update(const FoldedRecording& part, bool is_last);

 private:
  void tell_hang(const FoldedRecording& part) const;
  void write_status(const std::string& memory_alert);

  const Run& run_;
  Claims claims_;
  std::string status_path_;
  Fd status_;
  std::string summary_text_;
  std::string memory_alert_;
  Nanos memory_alert_ends_ = 0;
  Nanos status_due_ = 0;
  Nanos told_stall_ = 0;
  Nanos memory_line_due_ = 0;
  double told_memory_share_ = 0;
};

}  // namespace rv
