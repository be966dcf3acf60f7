#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>

#include "model/run.hpp"
#include "os/file.hpp"
#include "store/index_writer.hpp"
#include "store/run_directory.hpp"

namespace rv {

struct RunLocation {
  std::string directory;
  // If the directory exists, add a number to its name instead of joining the run in it.
  bool must_be_new = false;
};

// One recorder's files on disk. Every call may block for as long as the disk does. Failures are
// empty or false results, with the cause in errno.
class SegmentFiles {
 public:
  // Joins the directory's attempt that has the header's launch, or else begins the next attempt.
  static std::optional<SegmentFiles> create(const RunLocation& location, const RunHeader& header,
                                            std::int64_t max_size);

  // After a failure it keeps the rest, and writes that first at the next call.
  bool append(std::string_view frames);

  // Call between chunks. Starts a new file if this one is full or was deleted, and enforces the
  // size limit.
  bool roll_over_if_due();

  // If the open file was deleted, puts a copy in its place. Later writes do not reach the copy.
  void restore_if_deleted() const;

  // Flushes the file, so that readers on other machines see it. NFS would otherwise delay writes
  // for half a minute.
  void publish() const;

  const RecordingPath& path() const { return path_; }

  static std::int64_t segment_size(std::int64_t max_size);

 private:
  struct Segment {
    int number = 0;
    std::int64_t size = 0;
    bool has_detail = true;
  };

  bool is_deleted() const;
  bool start_segment(int number);
  void keep_to_size();
  void drop_detail(Segment& segment) const;

  RecordingPath path_;
  std::string header_frame_;
  std::int64_t max_size_ = 0;
  std::deque<Segment> segments_;
  Fd file_;
  IndexWriter index_;
  std::string unwritten_;
};

}  // namespace rv
