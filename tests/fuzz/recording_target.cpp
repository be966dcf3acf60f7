// A recording, from its bytes to each output.

#include "analysis/pipeline/summary.hpp"
#include "model/error.hpp"
#include "model/format.hpp"
#include "outputs/csv/csv.hpp"
#include "outputs/json/documents.hpp"
#include "outputs/profiles/formats.hpp"
#include "outputs/report/report.hpp"
#include "outputs/text/summary.hpp"
#include "store/encoding/compression.hpp"
#include "store/encoding/frames.hpp"
#include "store/index_writer.hpp"
#include "support/scratch_folder.hpp"
#include "targets.hpp"

namespace rv::fuzz {
namespace {

// The input is a byte that chooses the output, then pieces: a type, two bytes of size, and a plain
// payload. They are compressed and given checksums here, or no changed input would get past those.
constexpr int kUnframedBytes = 0xFF;
constexpr int kNextTask = 0xFE;
constexpr std::size_t kMostTaskFiles = 4;

std::vector<std::string> files_of(std::string_view pieces) {
  static Deflater deflater;
  deflater.restart();
  std::vector<std::string> files(1);
  while (pieces.size() >= 3) {
    const auto byte = [&](int at) { return static_cast<std::uint8_t>(pieces[at]); };
    const auto type = static_cast<FrameType>(byte(0));
    std::string_view payload = pieces.substr(3, byte(1) | byte(2) << 8);
    const std::size_t size = 3 + payload.size();
    if (type == FrameType::ChunkStart || type == FrameType::Rollup) deflater.restart();
    if (type == FrameType::Detail || type == FrameType::Rollup)
      payload = deflater.compress(payload);
    if (byte(0) == kUnframedBytes) {
      files.back() += payload;
    } else if (byte(0) == kNextTask && files.size() < kMostTaskFiles) {
      files.emplace_back();
    } else {
      append_frame(files.back(), type, payload);
    }
    pieces.remove_prefix(size);
  }
  return files;
}

bool summarizes(const Run& run) {
  const Summary summary = summarize(run);
  require(summary_as_text(summary).find('\x1b') == std::string::npos, "text has no escapes");
  summary_as_json(summary);
  return !summary.processes.empty();
}

bool renders(const std::string& directory, int output) {
  const Run run = open_run({.run = directory});
  OutputFile out = OutputFile::in_memory();
  switch (output) {
    case 1: return summarizes(open_run({.run = directory, .since = kSecond, .until = 3 * kSecond}));
    case 2: report_as_html(run); break;
    case 3: write_csv(run, out); break;
    case 4: write_folded(read_profile(run, {}), out); break;
    case 5: write_trace(run, {}, out); break;
    default: return summarizes(run);
  }
  return false;
}

}  // namespace

bool recording(std::string_view input) {
  if (input.empty()) return false;
  const test::ScratchFolder folder;
  const std::vector<std::string> files = files_of(input.substr(1));
  for (std::size_t task = 0; task < files.size(); ++task) {
    const std::string writer_name =
        files.size() > 1 ? format("_0123abcd_{}of{}", task, files.size()) : "";
    // An index holds offsets, which no changed input would get right.
    std::string indexed;
    IndexWriter().add(files[task], indexed);
    folder.write(format("attempt-1.node{}.0000.vitals", writer_name),
                 input.size() % 2 == 0 ? indexed : files[task]);
  }
  try {
    return renders(folder.path(), input[0]);
  } catch (const Error&) {
    return false;
  }
}

}  // namespace rv::fuzz
