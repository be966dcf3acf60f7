#include "store/listing_file.hpp"

#include <sys/stat.h>

#include "model/format.hpp"
#include "model/version.hpp"
#include "store/encoding/frames.hpp"
#include "store/encoding/messages.hpp"
#include "store/encoding/wire.hpp"
#include "store/run_directory.hpp"

namespace rv {

std::string fingerprint_of_run(const std::string& directory) {
  std::string files;
  for (const std::string& name : list_recording_files(directory)) {
    struct stat status{};
    stat(format("{}/{}", directory, name).c_str(), &status);
    files += format("{} {} {}.{}\n", name, status.st_size, status.st_mtim.tv_sec,
                    status.st_mtim.tv_nsec);
  }
  return files.empty() ? "" : format("{} {:x}", kVersion, std::hash<std::string>()(files));
}

std::optional<RunListing> read_listing(const std::string& directory,
                                       const std::string& fingerprint) {
  const std::string path = format("{}/{}", directory, kListingFileName);
  if (!is_replaceable(path)) return std::nullopt;
  FrameFile file(open_to_read(path));
  const auto frame = file.find(0);
  const auto payload =
      frame && frame->type == FrameType::Listing ? file.payload(*frame) : std::nullopt;
  RunListing listing;
  if (!payload || !wire::decodes([&] { listing = decode_listing(*payload); }) ||
      listing.files != fingerprint)
    return std::nullopt;
  listing.directory = directory;
  return listing;
}

void write_listing(const RunListing& listing) {
  const std::string path = format("{}/{}", listing.directory, kListingFileName);
  std::string frame;
  append_frame(frame, FrameType::Listing, encode(listing));
  // Reading someone else's run must never write through a link in it.
  if (is_replaceable(path)) replace_file(path, frame);
}

}  // namespace rv
