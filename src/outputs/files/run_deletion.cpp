#include "outputs/files/run_deletion.hpp"

#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "model/error.hpp"
#include "model/format.hpp"
#include "model/text.hpp"
#include "os/file.hpp"
#include "outputs/csv/csv.hpp"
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

bool is_derived_file(const std::string& directory, std::string_view name) {
  const std::string_view table = kAggregateCsvName;
  return name.starts_with(kListingFileName) || name.ends_with(".vitals.tmp") || name == table ||
         name.starts_with(format("{}attempt-", table.substr(0, table.rfind("csv")))) ||
         (name == "report.html" && is_our_report(format("{}/{}", directory, name)));
}

void delete_path(const std::string& path) {
  std::error_code error;
  std::filesystem::remove_all(path, error);
  if (error) throw Error(format("cannot delete {}: {}", path, error.message()));
}

std::vector<std::string> entries_of(const std::string& directory) {
  return list_directory(directory).value_or(std::vector<std::string>());
}

// Ours are named for an attempt and a launch, as in claims/1.3fa9c2e1.
void delete_claims(const std::string& folder) {
  std::error_code ignored;
  if (std::filesystem::is_symlink(folder, ignored)) return;
  for (const std::string& name : entries_of(folder)) {
    const auto parts = split(name, '.');
    if (parts.size() == 2 && parse_integer<int>(parts[0]) && parse_integer<unsigned>(parts[1], 16))
      delete_path(format("{}/{}", folder, name));
  }
  rmdir(folder.c_str());
}

// Returns whether nothing else was in the directory.
bool delete_own_files(const std::string& directory) {
  delete_claims(directory + "/claims");
  for (const std::string& name : entries_of(directory)) {
    const std::string path = format("{}/{}", directory, name);
    if (is_derived_file(directory, name) && is_replaceable(path)) delete_path(path);
  }
  // The recordings go last, so that after a failure what is left is still a run.
  for (const std::string& name : list_recording_files(directory)) {
    const std::string path = format("{}/{}", directory, name);
    if (unlink(path.c_str()) != 0)
      throw Error(format("cannot delete {}: {}", path, error_text(errno)));
  }
  return rmdir(directory.c_str()) == 0 || entries_of(directory).empty();
}

// Watches that needed recorders of their own keep their recordings inside the run that they joined.
void delete_watches(const std::string& folder) {
  std::error_code ignored;
  if (std::filesystem::is_symlink(folder, ignored)) return;
  for (const std::string& name : entries_of(folder)) {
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
