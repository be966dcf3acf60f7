#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "model/time.hpp"
#include "os/file.hpp"

// TensorBoard's file format.
namespace rv::tensorboard {

// The record that must begin a file.
std::string first_record(Nanos wall);
std::string scalars_record(Nanos wall, std::int64_t step,
                           const std::map<std::string, double>& scalars);

struct EventFile {
  Fd file;
  std::string path;
};

// Creates an event file in a new folder of `directory`: runvitals, or else runvitals-2 and so on.
// TensorBoard follows only one file in a folder, so ours must not lie beside the job's own.
// With `names_host` the folder is runvitals-HOST. Throws Error.
EventFile create_event_file(const std::string& directory, const std::string& host,
                            bool names_host = false);

}  // namespace rv::tensorboard
