#include "cli/run/recording_folder.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <csignal>
#include <ctime>
#include <filesystem>

#include "base/proc.hpp"
#include "base/text.hpp"
#include "cli/terminal.hpp"
#include "record/format.hpp"
#include "record/reader.hpp"

namespace tenure::cli {
namespace {

namespace fs = std::filesystem;

// In each folder that tenure has made for an earlier run. No other is ever renamed or removed.
constexpr const char* kMark = ".rotated";

std::vector<fs::path> recorded_files(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code absent;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, absent)) {
    if (entry.path().extension() == record::kFileSuffix) files.push_back(entry.path());
  }
  return files;
}

[[noreturn]] void refuse(const Folder& folder, int error) {
  folder.remove_if_unused();
  throw std::runtime_error(strf("cannot record into {}: {}", folder.path, errno_text(error)));
}

// Better to find a full disk now than after the program has run for an hour.
void prove_writable(const Folder& folder) {
  std::string probe = folder.path + "/probe-XXXXXX";
  const sighandler_t inherited = std::signal(SIGXFSZ, SIG_IGN);
  const Descriptor file(mkostemp(probe.data(), O_CLOEXEC));
  const int error = file && write_all(file.get(), std::string(512, '\0')) ? 0 : errno;
  std::signal(SIGXFSZ, inherited);
  if (file) unlink(probe.c_str());
  if (error) refuse(folder, error);
}

// False if another run has it. A file system without locks has no way to say so.
bool lock(Folder& folder) {
  folder.lock = Descriptor(open(folder.path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  return !folder.lock || flock(folder.lock.get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

bool was_left_running(const fs::path& file) try {
  return record::read_recording(file).processes.front().fate.how == record::Fate::How::kLeftRunning;
} catch (const std::runtime_error&) {
  return false;
}

// A daemon may outlive its `tenure run`. In a new container, the same id is another process, which has no agent.
bool is_being_written(const fs::path& file) {
  const auto pid = static_cast<pid_t>(std::strtol(file.filename().c_str(), nullptr, 10));
  std::error_code absent;
  const auto age = fs::file_time_type::clock::now() - fs::last_write_time(file, absent);
  return pid > 0 && age < std::chrono::minutes(1) &&
         proc::file_of(pid, "maps").find("libtenure-agent") != std::string::npos && !was_left_running(file);
}

// Beside the folder; or inside it, where that is a volume of its own or its parent cannot be written.
std::string stem_for_others(const std::string& path) {
  const fs::path folder = (fs::absolute(path) / "").lexically_normal().parent_path();
  const std::string probe = folder.string() + strf(".moving-{}", getpid());
  const fs::path inside = folder / strf("moving-{}", getpid());
  const bool can_move = mkdir(inside.c_str(), 0700) == 0 && rename(inside.c_str(), probe.c_str()) == 0;
  rmdir((can_move ? probe : inside.string()).c_str());
  return can_move ? folder.string() : (folder / "run").string();
}

Folder dated_folder(const std::string& stem) {
  char date[32];
  const std::time_t now = std::time(nullptr);
  std::strftime(date, sizeof date, "-%Y%m%d-%H%M%S", std::localtime(&now));
  for (int attempt = 1;; ++attempt) {
    const std::string path = stem + date + (attempt == 1 ? "" : strf("-{}", attempt));
    if (mkdir(path.c_str(), 0700) == 0) return {path, true};
    if (errno != EEXIST) refuse({path}, errno);
  }
}

bool is_rotated(const fs::path& folder) {
  std::error_code absent;
  return fs::symlink_status(folder, absent).type() == fs::file_type::directory && fs::exists(folder / kMark, absent);
}

// What the user has put there stays, and then so does the folder.
void remove_rotated(const fs::path& folder) {
  for (const fs::path& file : recorded_files(folder)) fs::remove(file);
  fs::remove(folder / kMark);
  rmdir(folder.c_str());
}

// The files move, and not the folder, which may have others or be a mount. Returns where they are now.
std::string rotate(const std::string& path, unsigned most_kept) {
  const std::string stem = stem_for_others(path);
  const auto is_free = [](const std::string& place) { return !fs::exists(fs::symlink_status(place)); };
  std::vector<std::string> places;
  for (unsigned number = 1; places.empty() || !is_free(places.back()); ++number) {
    const std::string place = strf("{}.{}", stem, number);
    if (is_rotated(place) && places.size() + 1 >= most_kept) remove_rotated(place);
    if (is_rotated(place) || is_free(place)) places.push_back(place);
  }
  for (size_t at = places.size() - 1; at > 0; --at) fs::rename(places[at - 1], places[at]);
  const fs::path newest = places.front();
  if (mkdir(newest.c_str(), 0700) != 0) refuse({newest}, errno);
  const Descriptor mark(open((newest / kMark).c_str(), O_CREAT | O_WRONLY | O_CLOEXEC, 0600));
  for (const fs::path& file : recorded_files(path)) fs::rename(file, newest / file.filename());
  return newest;
}

Folder named_folder(const std::string& path, unsigned most_kept) {
  std::error_code ignored;
  fs::create_directories((fs::path(path) / "").parent_path().parent_path(), ignored);
  Folder folder{path, mkdir(path.c_str(), 0700) == 0};
  if (!folder.is_new && errno != EEXIST) refuse(folder, errno);
  std::string obstacle = "is still being written";
  try {
    if (lock(folder) && std::ranges::none_of(recorded_files(path), is_being_written)) {
      if (holds_recording(path)) folder.earlier_run = rotate(path, most_kept);
      return folder;
    }
  } catch (const std::runtime_error& error) {
    obstacle = strf("holds a run that could not be moved ({})", error.what());
  }
  Folder other = dated_folder(stem_for_others(path));
  say(printable(strf("{} {}, so this run is recorded in {}", path, obstacle, other.path)));
  return other;
}

}  // namespace

void Folder::remove_if_unused() const {
  if (is_new) rmdir(path.c_str());
}

bool holds_recording(const std::string& folder) { return !recorded_files(folder).empty(); }

Folder take_folder(const std::optional<std::string>& name, unsigned most_kept) {
  // Services often run in a folder that they cannot write to.
  Folder folder =
      name ? named_folder(*name, most_kept)
           : dated_folder(access(".", W_OK) == 0 ? "tenure" : (fs::temp_directory_path() / "tenure").string());
  prove_writable(folder);
  return folder;
}

}  // namespace tenure::cli
