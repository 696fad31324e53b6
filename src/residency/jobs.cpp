#include "residency/jobs.hpp"

namespace tenure::residency {
namespace {

using namespace std::chrono_literals;

// Another thread's work in flight can hide what came back, and a finalizer may not have run yet.
constexpr int kMostReadings = 4;
constexpr Duration kBetweenReadings = 10ms;

// An exception from the user's C++ must not end tenure's thread.
template <class Call>
int code_of(Call call) noexcept {
  try {
    return call();
  } catch (...) {
    return -1;
  }
}

uint32_t ask(Job& job, uint32_t question) {
  if (!job.recipe.check) return TENURE_MODEL_GONE;
  const int life = code_of([&] {
    return static_cast<int>(
        job.recipe.check(job.object, job.recipe.context, question, job.load.error, sizeof job.load.error));
  });
  return life == TENURE_MODEL_ALIVE || life == TENURE_MODEL_CLOSED ? static_cast<uint32_t>(life)
                                                                   : uint32_t{TENURE_MODEL_GONE};
}

Amounts settled_reading(Gauge& gauge) {
  gauge.give_back();
  return gauge.read();
}

// Whether at least that share of `bytes` has come back, in each space.
bool has_returned(const Job& job, const Amounts& bytes, double share) {
  const Amounts returned = job.returned();
  for (size_t at = 0; at < kMostSpaces; ++at) {
    if (bytes[at] > 0 && static_cast<double>(returned[at]) < share * static_cast<double>(bytes[at])) return false;
  }
  return true;
}

// A live object, or an unloader that failed, is excused only by proof that the memory is back.
bool has_passed(const Job& job) {
  if (job.life == TENURE_MODEL_ALIVE || job.code) return job.owed.any() && has_returned(job, job.charged, 0.75);
  return has_returned(job, job.owed, 0.5);
}

void load(Job& job, Gauge& gauge) {
  job.before = settled_reading(gauge);
  job.mappings_before = gauge.mappings();
  const Time began = Clock::now();
  job.code = code_of([&] { return job.recipe.load(job.recipe.context, &job.load); });
  job.took = Clock::now() - began;
  job.untrimmed = gauge.read();
  job.after = settled_reading(gauge);
  job.mappings_after = gauge.mappings();
}

// Mapped weights become resident as they are first used. So another model's can rise by as much as this one's fall,
// and can have been taken for this one's during its load. What the load saw of files is back once as much is unmapped.
void read_after_unload(Job& job, Gauge& gauge) {
  job.after = settled_reading(gauge);
  const Mappings &before = job.mappings_before, after = gauge.mappings();
  if (!before.all || !after.all) return;
  const int64_t unmapped = std::clamp<int64_t>(before.files - after.files, 0, job.grown_file_pages);
  job.hidden = std::max<int64_t>(unmapped - (before.file_pages - after.file_pages), 0);
}

void unload(Job& job, Gauge& gauge) {
  job.before = settled_reading(gauge);
  job.mappings_before = gauge.mappings();
  if (job.recipe.unload) job.code = code_of([&] { return job.recipe.unload(job.object, job.recipe.context); });
  job.life = ask(job, TENURE_CHECK_LOOK);
  bool has_collected = job.life == TENURE_MODEL_ALIVE;
  if (has_collected) job.life = ask(job, TENURE_CHECK_COLLECT);
  read_after_unload(job, gauge);
  for (int readings = 1;
       job.is_checked && !has_passed(job) && job.life != TENURE_MODEL_ALIVE && readings < kMostReadings; ++readings) {
    if (job.recipe.check && !std::exchange(has_collected, true)) {
      job.life = ask(job, TENURE_CHECK_COLLECT);
    } else {
      std::this_thread::sleep_for(kBetweenReadings);
    }
    read_after_unload(job, gauge);
  }
  job.has_passed = !job.is_checked || has_passed(job);
  if (job.has_passed) ask(job, TENURE_CHECK_END);
}

void recheck(Job& job, Gauge& gauge) {
  const Time began = Clock::now();
  const auto has_gone = [&] {
    if (job.life == TENURE_MODEL_ALIVE) return false;
    job.after = settled_reading(gauge);
    return job.was_alive || (job.owed.any() && has_returned(job, job.owed, 0.5));
  };
  // The walk is spared if a collection settles it.
  if (job.question != TENURE_CHECK_END) job.life = ask(job, std::min<uint32_t>(job.question, TENURE_CHECK_COLLECT));
  job.has_passed = job.question == TENURE_CHECK_END || has_gone();
  job.took = Clock::now() - began;
  if (!job.has_passed && job.question == TENURE_CHECK_NAME) ask(job, TENURE_CHECK_NAME);
  if (job.has_passed) ask(job, TENURE_CHECK_END);
}

}  // namespace

void run(Job& job, Gauge& gauge) noexcept {
  switch (job.kind) {
    case Job::Kind::kLoad:
      load(job, gauge);
      break;
    case Job::Kind::kUnload:
      unload(job, gauge);
      break;
    case Job::Kind::kRecheck:
      recheck(job, gauge);
      break;
    case Job::Kind::kMeasure:
      job.after = settled_reading(gauge);
      break;
    case Job::Kind::kForget:
      code_of([&] {
        if (job.recipe.forget) job.recipe.forget(job.recipe.context);
        return 0;
      });
  }
  job.load.error[sizeof job.load.error - 1] = '\0';
}

}  // namespace tenure::residency
