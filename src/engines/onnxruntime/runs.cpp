#include <algorithm>
#include <memory>

#include "engines/onnxruntime/hooks.hpp"
#include "hook/attempt.hpp"

namespace tenure::engines::onnxruntime::hooks {
namespace {

// The outputs of a run that the caller did not supply, and so must release.
class NewOutputs {
 public:
  NewOutputs(OrtValue* const* outputs, size_t count) {
    observe([&] {
      if (!outputs) return;
      const auto supplied = static_cast<size_t>(std::count_if(outputs, outputs + count, std::identity()));
      if (supplied == count) return;
      if (supplied) supplied_.assign(outputs, outputs + count);
      stack_ = here();
      count_ = count;
    });
  }

  void enter(const Api& api, OrtValue* const* outputs) const {
    observe([&] {
      for (size_t at = 0; at < count_; ++at) {
        if (outputs[at] && (supplied_.empty() || !supplied_[at])) made(outputs[at], measure(api, outputs[at], stack_));
      }
    });
  }

 private:
  size_t count_ = 0;
  std::vector<bool> supplied_;
  StackId stack_ = StackId::kUnknown;
};

Uses uses_of(Values inputs, size_t input_count, Values outputs, size_t output_count) {
  Uses uses;
  if (!hook::guarding()) return uses;
  for (size_t at = 0; inputs && at < input_count; ++at) uses.add(inputs[at]);
  for (size_t at = 0; outputs && at < output_count; ++at) uses.add(outputs[at]);
  return uses;
}

struct PendingRun {
  const Api& api;
  NewOutputs outputs;
  RunCallback callback;
  void* context;
  Uses uses;
};

void finish_run(void* pending, OrtValue** outputs, size_t count, Status status) {
  std::unique_ptr<PendingRun> run(static_cast<PendingRun*>(pending));
  if (!status && count) run->outputs.enter(run->api, outputs);
  const auto [callback, context] = std::pair(run->callback, run->context);
  // The callback may rightly release what the run used.
  run.reset();
  callback(context, outputs, count, status);
}

}  // namespace

Status run(Api& api, OrtSession* session, const OrtRunOptions* options, Names input_names, Values inputs,
           size_t input_count, Names output_names, size_t output_count, OrtValue** outputs) {
  const Uses uses = uses_of(inputs, input_count, outputs, output_count);
  if (uses.refused()) return refuse_released(api);
  const NewOutputs fresh(outputs, output_count);
  Status status = api[kRun](session, options, input_names, inputs, input_count, output_names, output_count, outputs);
  if (!status) fresh.enter(api, outputs);
  return status;
}

Status run_async(Api& api, OrtSession* session, const OrtRunOptions* options, Names input_names, Values inputs,
                 size_t input_count, Names output_names, size_t output_count, OrtValue** outputs, RunCallback callback,
                 void* context) {
  Uses uses = uses_of(inputs, input_count, outputs, output_count);
  uses.add(options);
  // The session is only checked: its own thread ends the run, and could not destroy it.
  Uses of_session;
  of_session.add(session);
  of_session.end();
  if (uses.refused() || of_session.refused()) return refuse_released(api);
  PendingRun* pending = nullptr;
  if (callback)
    hook::attempt([&] { pending = new PendingRun{api, {outputs, output_count}, callback, context, std::move(uses)}; });
  // Without it, nothing would end them before the callback.
  uses.end();
  Status status = api[kRunAsync](session, options, input_names, inputs, input_count, output_names, output_count,
                                 outputs, pending ? finish_run : callback, pending ? pending : context);
  if (status) delete pending;
  return status;
}

}  // namespace tenure::engines::onnxruntime::hooks
