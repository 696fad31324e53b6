// Loads a model and runs it, in the child, and says how much the process held at each stage.
#include <dlfcn.h>
#include <fcntl.h>

#include <algorithm>
#include <bit>
#include <random>

#include "base/proc.hpp"
#include "base/text.hpp"
#include "cli/plan/engine_server.hpp"
#include "engines/onnxruntime/api.hpp"
#include "model/onnx.hpp"

namespace tenure::cli {
namespace {

namespace ort = engines::onnxruntime;

constexpr int kLogFatal = 4;
constexpr size_t kLongestQuote = 400;

// The second run lays its tensors out in one new block, beside what the first left in the arena.
constexpr int kRuns = 2;

template <class Element>
void fill_with(void* data, uint64_t bytes, Element value) {
  std::fill_n(static_cast<Element*>(data), bytes / sizeof(Element), value);
}

uint16_t half_of(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const int exponent = std::min(static_cast<int>(bits >> 23 & 0xff) - 112, 30);
  return static_cast<uint16_t>((bits >> 16 & 0x8000) | (exponent > 0 ? exponent << 10 | (bits >> 13 & 0x3ff) : 0));
}

void fill(void* data, uint64_t bytes, int type, double value) {
  const auto single = static_cast<float>(value);
  const auto whole = static_cast<int64_t>(value);
  if (type == model::kOnnxFloat) return fill_with(data, bytes, single);
  if (type == model::kOnnxDouble) return fill_with(data, bytes, value);
  if (type == model::kOnnxHalf) return fill_with(data, bytes, half_of(single));
  if (type == model::kOnnxBfloat)
    return fill_with(data, bytes, static_cast<uint16_t>(std::bit_cast<uint32_t>(single) >> 16));
  const uint64_t bits = model::onnx_type_bits(type);
  if (bits == 64) return fill_with(data, bytes, whole);
  if (bits == 32) return fill_with(data, bytes, static_cast<int32_t>(whole));
  if (bits == 16) return fill_with(data, bytes, static_cast<int16_t>(whole));
  fill_with(data, bytes, static_cast<int8_t>(whole));
}

template <class Element>
void fill_with_tokens(void* data, uint64_t bytes) {
  constexpr unsigned kTokens = 100;
  std::generate_n(static_cast<Element*>(data), bytes / sizeof(Element),
                  [chance = std::minstd_rand()]() mutable { return static_cast<Element>(1 + chance() % kTokens); });
}

class Probe {
 public:
  explicit Probe(void* library) {
    const auto entry = reinterpret_cast<const ort::ApiBase* (*)()>(dlsym(library, "OrtGetApiBase"));
    if (!entry) throw EngineFailure("is not ONNX Runtime");
    api_.tables[0] = static_cast<void* const*>(entry()->get_api(ort::kOldestVersion));
    if (!api_.tables[0]) throw EngineFailure("is older than ONNX Runtime 1.10");
    figures_.emplace_back(entry()->get_version_string());
  }

  Message run(Request& request) && {
    OrtSession* session = load(request);
    note("VmHWM:");
    note("VmRSS:");
    // Starts the peak afresh. Where that is refused, the runs' peak is no lower than the load's.
    write_all(Descriptor(open("/proc/self/clear_refs", O_WRONLY | O_CLOEXEC)).get(), "5");
    std::vector<const char*> outputs(request.number());
    for (const char*& name : outputs) name = request.text().c_str();
    std::vector<const char*> names(request.number());
    std::vector<const OrtValue*> inputs;
    for (const char*& name : names) {
      name = request.text().c_str();
      inputs.push_back(input(request));
    }
    for (int run = 0; run < kRuns; ++run) {
      std::vector<OrtValue*> results(outputs.size());
      check(kRunFailure, api_[ort::kRun](session, nullptr, names.data(), inputs.data(), inputs.size(), outputs.data(),
                                         outputs.size(), results.data()));
      note("VmHWM:");
      for (OrtValue* result : results) api_[ort::kReleaseValue](result);
    }
    return std::move(figures_);
  }

 private:
  void note(std::string_view key) { figures_.push_back(std::to_string(keyed_number(proc::status(), key).value_or(0))); }

  void check(std::string_view failure, ort::Status status) const {
    if (!status) return;
    throw EngineFailure(strf("{}: {}", failure,
                             trimmed(std::string_view(api_[ort::kGetErrorMessage](status)).substr(0, kLongestQuote))));
  }

  OrtSession* load(Request& request) {
    constexpr std::string_view kFailure = "cannot load the file";
    const std::string path = request.text();
    OrtEnv* environment = nullptr;
    OrtSessionOptions* options = nullptr;
    OrtSession* session = nullptr;
    check(kFailure, api_[ort::kCreateEnv](kLogFatal, "tenure", &environment));
    check(kFailure, api_[ort::kCreateSessionOptions](&options));
    // It changes no memory, and spares a busy machine.
    check(kFailure, api_[ort::kAddSessionConfigEntry](options, "session.intra_op.allow_spinning", "0"));
    if (request.number() == 0) check(kFailure, api_[ort::kDisableMemPattern](options));
    if (request.number() == 0) check(kFailure, api_[ort::kDisableCpuMemArena](options));
    check(kFailure, api_[ort::kCreateSession](environment, path.c_str(), options, &session));
    return session;
  }

  OrtValue* input(Request& request) {
    constexpr std::string_view kFailure = "could not make an input";
    const auto type = static_cast<int>(request.number());
    const double value = std::stod(request.text());
    const bool varied = request.number() != 0;
    model::Dimensions shape(request.number());
    for (int64_t& length : shape) length = static_cast<int64_t>(request.number());
    OrtAllocator* allocator = nullptr;
    OrtValue* tensor = nullptr;
    check(kFailure, api_[ort::kGetAllocatorWithDefaultOptions](&allocator));
    check(kFailure, api_[ort::kCreateTensorAsOrtValue](allocator, shape.data(), shape.size(), type, &tensor));
    if (type == model::kOnnxString) return tensor;
    void* data = nullptr;
    check(kFailure, api_[ort::kGetTensorMutableData](tensor, &data));
    const uint64_t bytes = model::onnx_bytes(type, shape).value_or(0);
    if (varied) {
      (type == model::kOnnxInt64 ? fill_with_tokens<int64_t> : fill_with_tokens<int32_t>)(data, bytes);
    } else {
      fill(data, bytes, type, value);
    }
    return tensor;
  }

  ort::Api api_;
  Message figures_;
};

}  // namespace

Message answer_for_onnxruntime(void* library, Request& request) { return Probe(library).run(request); }

}  // namespace tenure::cli
