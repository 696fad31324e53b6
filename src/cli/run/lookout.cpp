#include "cli/run/lookout.hpp"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "base/guest_thread.hpp"
#include "cli/terminal.hpp"
#include "record/format.hpp"

namespace tenure::cli {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr Duration kTick = 100ms;
constexpr Duration kLongestDelayOfSignal = 2s;
// Looking gets 1 part in this many of a core.
constexpr int kLookoutRestFactor = 300;

bool pauses(const record::Suspect& one) { return one.kind != record::Suspect::Kind::kWeights; }

// Another walk would only give larger figures, as the one before the end will.
bool is_conclusive(const record::ProcessRecording& recording) {
  if (recording.walks.empty()) return false;
  uint64_t settled = 0;
  uint64_t all = 0;
  for (const record::Holder& holder : recording.walks.back().holders) {
    const bool is_kept = holder.root == record::Root::kGlobal && !holder.bound.limit && !holder.path.empty();
    settled += is_kept || holder.state == record::HolderState::kLost ? holder.bytes + holder.count : 0;
    all += holder.bytes + holder.count;
  }
  return settled > all - all / 10;
}

bool has_answered(const record::ProcessRecording& recording, uint64_t ticket) {
  return std::ranges::count(recording.walks, ticket, &record::Walk::ticket) > 0;
}

}  // namespace

uint64_t new_ticket() { return static_cast<uint64_t>(std::chrono::system_clock::now().time_since_epoch().count()); }

Lookout::~Lookout() {
  std::unique_lock lock(mutex_);
  must_end_ = true;
  changed_.notify_all();
  lock.unlock();
  if (thread_.joinable()) thread_.join();
  for (const auto& [file, watched] : watched_) unlink((file + std::string(record::kRequestSuffix)).c_str());
}

void Lookout::start() try {
  thread_ = std::thread([this] {
    std::unique_lock lock(mutex_);
    while (!changed_.wait_for(lock, kTick, [&] { return must_end_; })) {
      const bool wants_walk = wants_walk_;
      lock.unlock();
      try {
        wants_walk ? walk_all_and_wait() : look_around();
      } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the report will say what cannot be read
      }
      lock.lock();
      if (wants_walk) wants_walk_ = false;
      changed_.notify_all();
    }
  });
} catch (const std::system_error&) {
  say("no thread could be started to ask for holders, so the report will have none");
}

void Lookout::walk_now(const std::function<void()>& meanwhile) {
  if (!needs_last_walk_.exchange(false)) return;
  std::unique_lock lock(mutex_);
  wants_walk_ = true;
  for (const auto deadline = Clock::now() + kLongestDelayOfSignal; wants_walk_ && Clock::now() < deadline;) {
    lock.unlock();
    meanwhile();
    lock.lock();
  }
}

void Lookout::look_around() {
  outsiders_.sample();
  if (!settings_.asks_for_walks) return;
  for (const fs::directory_entry& entry : fs::directory_iterator(settings_.folder)) {
    if (entry.path().extension() != record::kFileSuffix) continue;
    const auto [known, is_new] = watched_.try_emplace(entry.path());
    Watched& watched = known->second;
    if (is_new) watched.due = Clock::now() + 800ms;
    if (watched.has_ended || Clock::now() < watched.due) continue;
    // A file that cannot be read is tried again later.
    watched.due = Clock::now() + 500ms;
    if (const uintmax_t size = entry.file_size(); std::exchange(watched.size, size) != size)
      look_at(known->first, watched);
  }
  needs_last_walk_ = std::ranges::any_of(watched_, [](const auto& entry) { return entry.second.needs_last_walk(); });
}

void Lookout::look_at(const std::string& file, Watched& watched) {
  const Duration cpu_before = thread_cpu_time();
  const record::ProcessRecording recording = std::move(record::read_recording(file).processes.front());
  watched.has_ended = recording.ending != record::Ending::kOpen;
  if (watched.has_ended) return;
  watched.grew_at = Clock::now();
  report::Suspicions found =
      report::find_suspicions(recording, report::Curiosity::kWhatLooksWrong, symbolizer_, settings_.own);
  const Duration age = recording.duration();
  const Duration rest =
      std::max<Duration>(std::min<Duration>(age / 16, 1min), kLookoutRestFactor * (thread_cpu_time() - cpu_before));
  watched.due = Clock::now() + (found.list.empty() ? std::max<Duration>(800ms, std::min(rest, age / 3))
                                                   : std::max<Duration>(400ms, std::min(rest, age / 6)));

  record::Request request{.is_standing = true, .wants_keys = settings_.wants_keys, .own = std::move(found.own_homes)};
  const Duration pause = recording.walks.empty() ? Duration{} : recording.walks.back().total_pause;
  // A walk that finds nothing leaves no answer, so the wait for one grows with the run, and ends.
  const bool is_walking = watched.expects_answer && !has_answered(recording, watched.last_ticket) &&
                          Clock::now() - watched.asked_at < std::min<Duration>(age / 2, 90s);
  const bool is_due =
      watched.schedule.is_due(std::move(found.list), age, is_walking ? age : pause, is_conclusive(recording));
  request.suspects = watched.schedule.suspects();
  if (!is_due && request.suspects == watched.request.suspects) return;
  if (is_due) {
    watched.last_ticket = request.ticket = new_ticket();
    watched.expects_answer = std::ranges::any_of(request.suspects, pauses);
    watched.asked_at = Clock::now();
  } else if (!has_answered(recording, watched.request.ticket) && Clock::now() - watched.asked_at < 3s) {
    request.ticket = watched.request.ticket;
  }
  if (record::leave_request(file, request)) watched.request = std::move(request);
}

void Lookout::walk_all_and_wait() {
  std::vector<std::string> waiting;
  const uint64_t ticket = new_ticket();
  for (auto& [file, watched] : watched_) {
    if (!watched.needs_last_walk()) continue;
    watched.request.ticket = ticket;
    std::erase_if(watched.request.suspects,
                  [](const auto& one) { return one.kind == record::Suspect::Kind::kCollectedHeap; });
    if (!std::ranges::any_of(watched.request.suspects, pauses)) continue;
    if (record::leave_request(file, watched.request)) waiting.push_back(file);
  }
  for (const auto deadline = Clock::now() + kLongestDelayOfSignal; !waiting.empty() && Clock::now() < deadline;) {
    std::this_thread::sleep_for(kTick / 2);
    std::erase_if(waiting, [&](const std::string& file) {
      const record::Recording recording = record::read_recording(file);
      return has_answered(recording.processes.front(), ticket) ||
             recording.processes.front().ending != record::Ending::kOpen;
    });
  }
}

bool Lookout::Watched::needs_last_walk() const {
  // A process that was killed leaves no mark, but its file no longer grows.
  return !has_ended && Clock::now() - grew_at < 2min && std::ranges::any_of(request.suspects, pauses);
}

}  // namespace tenure::cli
