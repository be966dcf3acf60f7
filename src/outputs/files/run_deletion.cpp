#include "outputs/files/run_deletion.hpp"

#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "model/error.hpp"
#include "model/format.hpp"
#include "os/file.hpp"
#include "outputs/csv/csv.hpp"
#include "store/claims.hpp"
#include "store/listing_file.hpp"
#include "store/run_directory.hpp"

namespace rv {
namespace {

// The job may have written a report.html of its own. Ours names runvitals in its title.
bool is_our_report(const std::string& path) {
  std::string start(1024, '\0');
  return is_replaceable(path) && read(open_to_read(path).get(), start.data(), start.size()) > 0 &&
         start.find("<title>runvitals") != std::string::npos;
}

// The files beside the recordings that runvitals may have written. Most will not exist.
std::vector<std::string> derived_files(const std::string& directory) {
  std::vector<std::string> paths{format("{}/{}", directory, kListingFileName),
                                 format("{}/{}", directory, kAggregateCsvName)};
  if (is_our_report(directory + "/report.html")) paths.push_back(directory + "/report.html");
  for (const RecordingPath& recording : list_recordings(directory))
    paths.push_back(format("{}/{}", directory, aggregate_csv_name_of(recording.attempt)));
  for (const std::string& name : list_recording_files(directory))
    paths.push_back(format("{}/{}.tmp", directory, name));
  return paths;
}

void delete_file(const std::string& path) {
  if (unlink(path.c_str()) != 0 && errno != ENOENT)
    throw Error(format("cannot delete {}: {}", path, error_text(errno)));
}

// Returns whether nothing else was in the directory.
bool delete_own_files(const std::string& directory) {
  for (const RecordingPath& recording : list_recordings(directory)) Claims(recording).delete_all();
  for (const std::string& path : derived_files(directory)) {
    if (is_replaceable(path)) delete_file(path);
  }
  // The recordings go last, so that after a failure what is left is still a run.
  for (const std::string& name : list_recording_files(directory))
    delete_file(format("{}/{}", directory, name));
  return rmdir(directory.c_str()) == 0 || list_directory(directory) == std::vector<std::string>();
}

// Watches that needed recorders of their own keep their recordings inside the run that they joined.
void delete_watches(const std::string& folder) {
  std::error_code ignored;
  if (std::filesystem::is_symlink(folder, ignored)) return;
  for (const std::string& name : list_directory(folder).value_or(std::vector<std::string>())) {
    const std::string path = format("{}/{}", folder, name);
    if (!std::filesystem::is_symlink(path, ignored) && !list_recordings(path).empty())
      delete_own_files(path);
  }
  rmdir(folder.c_str());
}

}  // namespace

bool delete_run(const RunListing& run) {
  if (fingerprint_of_run(run.directory) != run.files)
    throw Error(format("{} has changed since it was listed, so it is kept", run.directory));
  delete_watches(run.directory + "/watches");
  return delete_own_files(run.directory);
}

}  // namespace rv
