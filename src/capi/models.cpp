// The calls on sets of models.
#include "residency/models.hpp"

#include "base/glibc_arenas.hpp"
#include "capi/boundary.hpp"
#include "capi/model_files.hpp"
#include "capi/process_recorder.hpp"
#include "runtimes/one_object.hpp"

using namespace tenure;
using namespace tenure::capi;
using residency::LeaseId;
using residency::SetId;

namespace {

residency::Recipe recipe_of(const tenure_model& model, const residency::Budget& budget, const void* caller) {
  if (!model.load) refuse_null("a model's loader");
  if (model.flags & ~uint32_t{TENURE_MODEL_PINNED | TENURE_MODEL_REPLACES})
    lifetime::fail(TENURE_INVALID_ARGUMENT, "a model has an unknown flag");
  residency::Recipe recipe{model.load, model.unload, model.check, model.forget, model.context};
  if (!text_of(model.guess).empty()) {
    recipe.guess = residency::parse_guess(text_of(model.guess), budget);
  } else if (model.file && *model.file) {
    // With one device in the budget, that is where the weights are taken to go.
    const size_t space = budget.spaces.size() == 2;
    const FileGuess guess = guess_from_file(model.file);
    recipe.guess[space] = static_cast<int64_t>(std::min<uint64_t>(guess.weights, residency::kLargestSize));
    recipe.peak_guess[space] = static_cast<int64_t>(std::min<uint64_t>(guess.total, residency::kLargestSize));
  }
  recipe.idle_timeout = std::chrono::milliseconds(model.idle_ms);
  recipe.site = site_of(model.site, caller);
  recipe.pinned = model.flags & TENURE_MODEL_PINNED;
  return recipe;
}

[[gnu::always_inline]] inline bool request(tenure_models models, std::span<const char* const> names,
                                           const residency::Asking& asking, tenure_model_lease* lease, void** objects) {
  required(lease, "the place for the lease") = 0;
  required(objects, "the place for the model");
  LeaseId made{};
  const bool is_granted = residency::request(SetId{models}, names, asking, made, objects);
  *lease = static_cast<tenure_model_lease>(made);
  if (is_granted) return true;
  // What a model comes to take while in use lies in its users' arenas.
  glibc_arenas::include_own();
  // A forked child has no recorder's thread until it does something.
  wake_recorder();
  return false;
}

}  // namespace

tenure_status tenure_models_create(const char* name, const char* budget, tenure_models* models) {
  return making(models, [&] {
    static constinit std::atomic<record::Source*> source = nullptr;
    process_recorder().add_once(residency::snapshot_source(), source);
    residency::Budget limits = residency::parse_budget(text_of(budget), residency::capacity_of);
    auto gauge = std::make_unique<residency::SystemGauge>(limits.spaces);
    return residency::create(text_of(name), std::move(limits), std::move(gauge));
  });
}

tenure_status tenure_models_add(tenure_models models, const char* name, const tenure_model* given) {
  const void* caller = __builtin_return_address(0);
  return guarded([&] {
    const tenure_model model = read_struct(given);
    residency::add(SetId{models}, text_of(name), recipe_of(model, residency::budget_of(SetId{models}), caller),
                   model.flags & TENURE_MODEL_REPLACES);
  });
}

tenure_status tenure_models_pin(tenure_models models, const char* name, int pinned) {
  return guarded([&] { residency::pin(SetId{models}, text_of(name), pinned != 0); });
}

tenure_status tenure_models_lease(tenure_models models, const char* name, uint32_t timeout_ms, tenure_site site,
                                  tenure_model_lease* lease, void** object) {
  const void* caller = __builtin_return_address(0);
  return guarded([&] {
    if (object) *object = nullptr;
    if (request(models, {&name, 1}, {std::chrono::milliseconds(timeout_ms), site_of(site, caller)}, lease, object))
      return;
    const tenure_model_lease pending = std::exchange(*lease, 0);
    while (!residency::await(LeaseId{pending}, std::chrono::hours(1), object)) continue;
    *lease = pending;
  });
}

tenure_status tenure_models_request(tenure_models models, const char* const* names, size_t count, uint32_t timeout_ms,
                                    tenure_site site, void (*notify)(void*), void* context, tenure_model_lease* lease,
                                    void** objects) {
  const void* caller = __builtin_return_address(0);
  return guarded([&] {
    if (count) required(names, "the array of names");
    const residency::Asking asking{std::chrono::milliseconds(timeout_ms), site_of(site, caller), notify, context};
    return request(models, {names, count}, asking, lease, objects) ? TENURE_OK : TENURE_PENDING;
  });
}

tenure_status tenure_models_await(tenure_model_lease lease, uint32_t wait_ms, void** objects) {
  return guarded([&] {
    required(objects, "the place for the model");
    return residency::await(LeaseId{lease}, std::chrono::milliseconds(wait_ms), objects) ? TENURE_OK : TENURE_PENDING;
  });
}

tenure_status tenure_models_release(tenure_model_lease lease) {
  return guarded([&] { return residency::release(LeaseId{lease}) ? TENURE_OK : TENURE_ALREADY_CLOSED; });
}

tenure_status tenure_models_unload(tenure_models models, const char* name, uint32_t timeout_ms) {
  return guarded([&] { residency::unload(SetId{models}, text_of(name), std::chrono::milliseconds(timeout_ms)); });
}

tenure_status tenure_models_why(tenure_models models, tenure_report** report) {
  return guarded([&] {
    required(report, "the place for the report") = nullptr;
    *report = publish(residency::why(SetId{models}));
  });
}

tenure_status tenure_models_stats(tenure_models models, const char* name, tenure_space space,
                                  tenure_model_stats* stats) {
  return guarded([&] {
    tenure_model_stats& result = writable_struct(stats, "the place for the figures");
    const uint32_t size = result.size;
    result = residency::stats(SetId{models}, name ? std::optional(text_of(name)) : std::nullopt, space_of(space));
    result.size = size;
  });
}

tenure_status tenure_models_close(tenure_models models) {
  return guarded([&] { return residency::close(SetId{models}); });
}

tenure_status tenure_name_holder(uint32_t language, void* runtime, const void* object, char* holder, size_t size) {
  return guarded([&] {
    if (language == TENURE_NATIVE || language > TENURE_PYTHON || !object || !holder || !size ||
        (language == TENURE_JAVA && !runtime))
      lifetime::fail(TENURE_INVALID_ARGUMENT,
                     "naming a holder takes an object of Java, C# or Python, and room for text");
    holder[runtimes::describe_holder(static_cast<Language>(language), runtime, object).copy(holder, size - 1)] = '\0';
  });
}
