#include "outputs/tensorboard/event_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <protozero/pbf_writer.hpp>

#include "model/error.hpp"
#include "model/format.hpp"
#include "os/clock.hpp"

namespace rv::tensorboard {
namespace {

// Field numbers of TensorBoard's Event, Summary and Summary.Value messages.
enum EventField { kWallTime = 1, kStep = 2, kFileVersion = 3, kSummary = 5 };
enum SummaryField { kValue = 1 };
enum ValueField { kTag = 1, kSimpleValue = 2 };

// zlib has no CRC-32C. At one record a second, it is fast enough without a lookup table.
std::uint32_t masked_crc32c(std::string_view bytes) {
  std::uint32_t crc = ~0U;
  for (const char byte : bytes) {
    crc ^= static_cast<unsigned char>(byte);
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1U) * 0x82f63b78U);
  }
  crc = ~crc;
  return ((crc >> 15) | (crc << 17)) + 0xa282ead8U;
}

std::string little_endian(std::uint64_t value, int size) {
  std::string bytes;
  for (int i = 0; i < size; ++i) bytes += static_cast<char>(value >> (8 * i));
  return bytes;
}

std::string record_of(const std::string& event) {
  const std::string length = little_endian(event.size(), 8);
  return length + little_endian(masked_crc32c(length), 4) + event +
         little_endian(masked_crc32c(event), 4);
}

}  // namespace

std::string first_record(Nanos wall) {
  std::string bytes;
  protozero::pbf_writer event(bytes);
  event.add_double(kWallTime, to_seconds(wall));
  event.add_string(kFileVersion, "brain.Event:2");
  return record_of(bytes);
}

std::string scalars_record(Nanos wall, std::int64_t step,
                           const std::map<std::string, double>& scalars) {
  std::string bytes;
  {
    protozero::pbf_writer event(bytes);
    event.add_double(kWallTime, to_seconds(wall));
    event.add_int64(kStep, step);
    protozero::pbf_writer summary(event, kSummary);
    for (const auto& [tag, scalar] : scalars) {
      protozero::pbf_writer value(summary, kValue);
      value.add_string(kTag, tag);
      value.add_float(kSimpleValue, static_cast<float>(scalar));
    }
  }
  return record_of(bytes);
}

EventFile create_event_file(const std::string& directory, const std::string& host,
                            bool names_host) {
  EventFile made;
  const std::string stem = format("{}/runvitals{}", directory, names_host ? '-' + host : "");
  std::string folder = stem;
  bool is_made = make_directories(directory);
  for (int number = 2; is_made && mkdir(folder.c_str(), 0777) != 0; ++number) {
    is_made = errno == EEXIST;
    folder = format("{}-{}", stem, number);
  }
  if (is_made) {
    made.path =
        format("{}/events.out.tfevents.{}.{}.{}.0", folder, wall_now() / kSecond, host, getpid());
    made.file = Fd(open(made.path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  }
  if (!made.file)
    throw Error(format("cannot write TensorBoard files in {}: {}", directory, error_text(errno)));
  return made;
}

}  // namespace rv::tensorboard
