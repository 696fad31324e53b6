#include <algorithm>
#include <cmath>
#include <filesystem>
#include <memory>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/plan/engine_child.hpp"
#include "cli/plan/engine_search.hpp"
#include "cli/plan/formats.hpp"
#include "cli/words.hpp"
#include "model/onnx_estimate.hpp"

namespace tenure::cli {
namespace {

using model::Need;
using namespace std::chrono_literals;

constexpr Duration kProbePatience = 60s;
constexpr int kMostProbesForASide = 7;

// Two probes of the same run differ by a few hundredths, so a remedy must leave this share of the room.
constexpr uint64_t kSpareShare = 25;

struct Session {
  std::vector<model::Feed> inputs;
  bool memory_pattern = true;
  bool arena = true;
  bool pool = false;
};

// Of the whole process, in bytes.
struct Measured {
  uint64_t load_peak = 0;
  uint64_t loaded = 0;
  uint64_t first_peak = 0;
  uint64_t peak = 0;
  std::string version;
};

model::Shapes parse_shapes(const std::vector<std::string>& texts) {
  model::Shapes shapes;
  for (const std::string& text : texts) {
    const size_t equals = text.rfind('=');
    std::string_view sides = trimmed(std::string_view(text).substr(equals + 1));
    if (sides.starts_with('[') && sides.ends_with(']')) sides = sides.substr(1, sides.size() - 2);
    auto& [name, shape] =
        shapes.emplace_back(text.substr(0, equals == std::string::npos ? 0 : equals), model::Dimensions());
    if (sides == "scalar") continue;
    for (const std::string_view side : pieces_of(sides, "xX,")) {
      shape.push_back(number_in<int32_t>(side).value_or(-1));
      if (shape.back() < 0 || shape.size() > model::kMaxOnnxRank) {
        throw InputError(strf("--shape {}: write up to {} whole numbers, as in 8x512 or input_ids=8x512",
                              printable(text), model::kMaxOnnxRank));
      }
    }
  }
  return shapes;
}

model::Fills parse_fills(const std::vector<std::string>& texts) {
  model::Fills fills;
  for (const std::string& text : texts) {
    const size_t equals = text.rfind('=');
    const auto value = number_in<double>(std::string_view(text).substr(equals + 1));
    if (equals == std::string::npos || !value || !(std::abs(*value) < 1e15)) {
      throw InputError(strf("--fill {}: write an input and a number, as in speed=1", printable(text)));
    }
    fills.emplace_back(text.substr(0, equals), *value);
  }
  return fills;
}

class OnnxPlanner {
 public:
  OnnxPlanner(const std::string& file, const PlanOptions& options, const Machine& machine)
      : file_(file),
        model_(model::read_onnx(file)),
        shapes_(parse_shapes(options.shapes)),
        fills_(parse_fills(options.fills)),
        spaces_(machine.capacities.size()),
        patience_(options.time_limit ? parse_time(*options.time_limit) : kProbePatience) {
    if (options.files.size() > 1) keep_own_inputs();
    model::Feeds feeds = resolve_feeds(model_, shapes_, fills_);
    assumed_ = std::move(feeds.assumed);
    asked_ = {std::move(feeds.inputs), options.memory_pattern != "off", options.arena != "off", options.pool};
  }

  ModelAnswer answer(const PlanOptions& options, const Machine& machine) {
    ModelAnswer answer{.file = file_, .format = "onnx", .details = {{"weights_by_type", model_.bytes_by_type}}};
    answer.details.emplace_back("external_bytes", model_.external_bytes);
    std::optional<std::string> engine = named_engine(options, EngineKind::kOnnxRuntime);
    if (!engine) engine = installed_engine(options, EngineKind::kOnnxRuntime);
    engine_ = engine.value_or("");
    if (!engine || !answer_by_probe(machine, answer)) answer_by_graph(answer);
    if (!engine)
      answer.notes.emplace_back("With --engine and your libonnxruntime, its folder or its jar, the peak is measured.");
    if (!assumed_.empty()) {
      answer.notes.push_back(
          strf("No --shape gives the free sides of {}{}, so each is taken at its smallest.", assumed_.front(),
               assumed_.size() > 1 ? strf(" and {}", plural(assumed_.size() - 1, "other input")) : ""));
    }
    if (spaces_ > 1) {
      answer.notes.emplace_back(
          "The first GPU is given the weights and what a run takes on the CPU, which is an estimate.");
    }
    if (model_.missing_bytes > 0) {
      answer.notes.push_back(strf("{} of its external data is missing.", format_size(model_.missing_bytes)));
    }
    return answer;
  }

  std::vector<Suggestion> remedies(const model::Capacities& room, std::vector<std::string>& notes) {
    room_ = room;
    for (uint64_t& bytes : room_) bytes -= bytes / kSpareShare;
    search_end_ = Clock::now() + patience_;
    std::vector<Suggestion> found;
    const auto offer = [&](std::string_view kind, std::string summary, bool Session::* field, bool value) {
      Session session = asked_;
      if (std::exchange(session.*field, value) == value || (asked_.pool && !value)) return;
      if (auto fitting = if_fits(session).first) found.push_back({kind, std::move(summary), *fitting});
    };
    if (model_.weight_bytes > room[spaces_ > 1] || load_peak_ > room[model::kHost]) return found;
    offer("mem-pattern", "the session's memory pattern off", &Session::memory_pattern, false);
    if (spaces_ == 1) offer("pool", "tenure's pool in place of the arena: tenure run --pool", &Session::pool, true);
    for (const bool batch : {true, false}) {
      if (std::optional<Suggestion> smaller = largest_fitting(batch)) found.push_back(*smaller);
    }
    if (spaces_ == 1 && found.empty()) offer("arena", "the session's arena off", &Session::arena, false);
    if (Clock::now() >= search_end_)
      notes.emplace_back("The search for what would fit ran out of time; --time-limit gives it longer.");
    return found;
  }

 private:
  // With several models, an option may be meant for another.
  void keep_own_inputs() {
    const auto is_foreign = [&](const model::Shapes& shapes, const model::Fills& fills) {
      try {
        resolve_feeds(model_, shapes, fills);
        return false;
      } catch (const InputError&) {
        return true;
      }
    };
    std::erase_if(shapes_, [&](const auto& shape) { return is_foreign({shape}, {}); });
    std::erase_if(fills_, [&](const auto& fill) { return is_foreign({}, {fill}); });
  }

  Measured probe(const Session& session, uint64_t limit, Duration patience) const {
    Message request{"onnxruntime", std::filesystem::absolute(file_)};
    const auto add = [&](auto... numbers) { (request.push_back(strf("{}", numbers)), ...); };
    add(int{session.memory_pattern}, int{session.arena}, model_.outputs.size());
    request.insert(request.end(), model_.outputs.begin(), model_.outputs.end());
    add(session.inputs.size());
    for (const model::Feed& input : session.inputs) {
      if (model::onnx_type_bits(input.type) == 0)
        throw EngineFailure(strf("cannot be given {}, which is no tensor", input.name));
      add(input.name, input.type, input.fill, int{input.varied && varies_tokens_}, input.dimensions.size());
      for (const int64_t length : input.dimensions) add(length);
    }
    const Message reply =
        EngineChild(engine_, std::min(limit, safe_engine_limit()), session.pool).ask(request, patience);
    if (reply.size() != 5) throw EngineFailure("gave an answer that makes no sense");
    const auto figure = [&](size_t index) { return number_in<uint64_t>(reply[index]).value_or(0); };
    return {figure(1), figure(2), figure(3), figure(4), reply[0]};
  }

  std::vector<Need> needs_of(const Measured& measured) const {
    // External weights are mapped, and only those that are read become resident. Room is needed for all.
    const uint64_t held = std::max({measured.loaded, measured.peak, model_.weight_bytes});
    Need need{.weights = model_.weight_bytes};
    need.engine = std::max(measured.loaded, need.weights) - need.weights;
    need.compute = held - need.total();
    need.loading = std::max(measured.load_peak, held) - held;
    std::vector<Need> needs(spaces_);
    needs[spaces_ > 1] = spaces_ > 1 ? Need{need.weights, 0, need.compute} : need;
    if (spaces_ > 1)
      needs[model::kHost] = {.engine = need.engine, .loading = std::max(measured.load_peak, need.engine) - need.engine};
    return needs;
  }

  Layout layout(const Session& session, std::vector<Need> needs) const {
    std::map<std::string, std::vector<int64_t>> shapes;
    std::string flags;
    std::vector<model::Dimensions> distinct;
    for (size_t index = 0; index < session.inputs.size(); ++index) {
      const model::Feed& input = session.inputs[index];
      shapes[input.name] = input.dimensions;
      if (model_.inputs[index].ranked && model_.inputs[index].dimensions == input.dimensions) continue;
      flags += strf(" --shape {}={}", input.name, model::dimensions_text(input.dimensions));
      if (std::ranges::count(distinct, input.dimensions) == 0) distinct.push_back(input.dimensions);
    }
    if (distinct.size() == 1) flags = " --shape " + model::dimensions_text(distinct.front());
    for (const auto& [name, value] : fills_) flags += strf(" --fill {}={}", name, value);
    if (!session.memory_pattern) flags += " --mem-pattern off";
    if (!session.arena) flags += " --arena off";
    if (session.pool) flags += " --pool";
    return {
        std::move(needs),
        {},
        {{"shapes", shapes}, {"mem_pattern", session.memory_pattern}, {"arena", session.arena}, {"pool", session.pool}},
        std::string(trimmed(flags))};
  }

  // The most that a process on the CPU can hold while its figures still fit.
  uint64_t limit_for(const model::Capacities& room) const {
    const auto bounded = [](uint64_t bytes) { return std::min(bytes, uint64_t{1} << 56); };
    return bounded(room[model::kHost]) + (spaces_ > 1 ? bounded(room[model::kFirstGpu]) : 0);
  }

  // A model with a table of under a hundred rows refuses varied tokens, and is given ones.
  Measured first_probe(uint64_t limit) {
    try {
      return probe(asked_, limit, patience_);
    } catch (const EngineFailure& failure) {
      const bool ran = std::string_view(failure.what()).starts_with(kRunFailure);
      if (!ran || std::ranges::none_of(asked_.inputs, &model::Feed::varied)) throw;
    }
    varies_tokens_ = false;
    return probe(asked_, limit, patience_);
  }

  bool answer_by_probe(const Machine& machine, ModelAnswer& answer) {
    // Some way past the capacity, so that the answer can usually say by how much it falls short.
    const uint64_t limit = 2 * limit_for(machine.capacities) + 256 * kMiB;
    try {
      if (model_.missing_bytes > 0) throw EngineFailure("cannot load a model that is not whole");
      if (model_.weight_bytes > std::min(limit, safe_engine_limit())) {
        throw EngineFailure("was not started, as the weights alone would take it past its limit");
      }
      const Measured measured = first_probe(limit);
      asked_peak_ = measured.peak;
      floor_ = measured.loaded;
      load_peak_ = measured.load_peak;
      answer.layout = layout(asked_, needs_of(measured));
      answer.accuracy = {kExact, kExact, spaces_ > 1 ? kEstimate : kMeasured};
      answer.basis = strf("Measured: the peak of a process that loads the model in ONNX Runtime {} and runs it twice",
                          measured.version);
      answer.details.insert(answer.details.end(), {{"load_peak_bytes", measured.load_peak},
                                                   {"loaded_bytes", measured.loaded},
                                                   {"first_run_peak_bytes", measured.first_peak}});
      answer.notes.push_back(
          strf("It peaks at {} as it loads, at {} in the first run and at {} by the end of the second.",
               format_size(measured.load_peak), format_size(measured.first_peak), format_size(measured.peak)));
      if (!live_tensors(model_, asked_.inputs).peak_bytes) {
        answer.notes.emplace_back(
            "The inputs' values are made up. If the size of a result depends on them, so does the peak.");
      }
    } catch (const EngineOverLimit& over) {
      std::vector<Need> needs(spaces_);
      const uint64_t others =
          model_.weight_bytes + (spaces_ > 1 ? std::min(machine.capacities[model::kHost], over.resident) : 0);
      needs[spaces_ > 1] = {model_.weight_bytes, 0, over.resident - std::min(over.resident, others)};
      answer.layout = layout(asked_, needs);
      answer.accuracy = {kExact, kExact, kAtLeast};
      answer.basis = strf("Measured: ONNX Runtime {}, before it was done", over.what());
    } catch (const EngineFailure& failure) {
      answer.notes.push_back(
          strf("ONNX Runtime ({}) {}. This answer is computed without it.", engine_, failure.what()));
      return false;
    }
    answer.basis += answer.layout.flags.empty() ? "." : ", with:";
    answer.method = "probe";
    answer.engine = engine_;
    return true;
  }

  void answer_by_graph(ModelAnswer& answer) const {
    const model::LiveTensors live = live_tensors(model_, asked_.inputs);
    Measured guessed{load_peak_estimate(model_), loaded_estimate(model_)};
    const bool doubles = asked_.memory_pattern && asked_.arena && !asked_.pool;
    guessed.peak = guessed.loaded + live.peak_bytes.value_or(0) * (doubles ? 2 : 1);
    answer.method = "computed";
    answer.rough = true;
    answer.layout = layout(asked_, needs_of(guessed));
    answer.accuracy = {kExact, kExact, live.peak_bytes ? kEstimate : kUnknown};
    answer.basis = "Computed from the graph. Weights are exact, and the rest may be half or twice as large";
    answer.basis += answer.layout.flags.empty() ? "." : ", with:";
    answer.details.emplace_back("load_peak_bytes", guessed.load_peak);
    if (!live.peak_bytes) answer.notes.push_back(strf("What a run takes is unknown, because {}.", live.obstacle));
  }

  // Also the peak, unless the probe was stopped.
  std::pair<std::optional<Layout>, uint64_t> if_fits(const Session& session) const {
    const Duration left = search_end_ - Clock::now();
    try {
      if (left <= Duration::zero()) return {};
      const Measured measured = probe(session, limit_for(room_) / 4 * 5, left);
      const std::vector<Need> needs = needs_of(measured);
      return {fits(needs, room_) ? std::optional(layout(session, needs)) : std::nullopt, measured.peak};
    } catch (const EngineFailure&) {
      return {};
    }
  }

  // The batch is the first side of the inputs, and the length their longest other. Only a free side can change.
  bool is_free(size_t input, size_t axis, bool batch) const {
    const model::OnnxInput& declared = model_.inputs[input];
    const bool first = axis == 0 && asked_.inputs[input].dimensions.size() + asked_.inputs.size() > 2;
    return (!declared.ranked || declared.dimensions[axis] < 0) && first == batch;
  }

  Session resized(bool batch, int64_t from, int64_t to) const {
    model::Shapes shapes;
    for (size_t index = 0; index < asked_.inputs.size(); ++index) {
      auto& [name, shape] = shapes.emplace_back(asked_.inputs[index].name, asked_.inputs[index].dimensions);
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        if (shape[axis] == from && is_free(index, axis, batch)) shape[axis] = to;
      }
    }
    Session session = asked_;
    session.inputs = resolve_feeds(model_, shapes, fills_).inputs;
    return session;
  }

  std::optional<Suggestion> largest_fitting(bool batch) const {
    int64_t asked = 0;
    for (size_t index = 0; index < asked_.inputs.size(); ++index) {
      const model::Dimensions& shape = asked_.inputs[index].dimensions;
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        if (is_free(index, axis, batch)) asked = std::max(asked, shape[axis]);
      }
    }
    // Lengths go in steps that strided layers divide.
    const int64_t step =
        batch || asked < 64 ? 1 : static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(asked)) / 32);
    const auto target = static_cast<double>(limit_for(room_));
    std::optional<Suggestion> best;
    std::pair<int64_t, uint64_t> low{0, floor_};
    std::pair<int64_t, uint64_t> high{(asked + step - 1) / step, asked_peak_};
    for (int probes = 0; low.first + 1 < high.first && probes < kMostProbesForASide; ++probes) {
      // The peak is near to a straight line between two that were measured, though an arena grows in jumps.
      double share = 0.5;
      if (high.second > low.second && low.second > 0 && probes % 3 != 2) {
        share = (target - static_cast<double>(low.second)) / static_cast<double>(high.second - low.second);
      } else if (!best) {
        share = 0.25;
      }
      const auto span = static_cast<double>(high.first - low.first);
      const int64_t middle = std::clamp(low.first + static_cast<int64_t>(std::clamp(share, 0.0, 1.0) * span),
                                        low.first + 1, high.first - 1);
      const auto [fitting, peak] = if_fits(resized(batch, asked, middle * step));
      (fitting ? low : high) = {middle, peak};
      if (!fitting) continue;
      best = {batch ? "batch" : "length", strf("a {} of {}", batch ? "batch" : "length", with_commas(middle * step)),
              *fitting};
    }
    return best;
  }

  std::string file_;
  model::Onnx model_;
  model::Shapes shapes_;
  model::Fills fills_;
  size_t spaces_;
  Duration patience_;
  std::vector<std::string> assumed_;
  Session asked_;
  std::string engine_;
  bool varies_tokens_ = true;
  uint64_t asked_peak_ = 0;  // 0 if the probe was stopped
  uint64_t floor_ = 0;
  uint64_t load_peak_ = 0;
  model::Capacities room_;
  Clock::time_point search_end_;
};

}  // namespace

ModelAnswer plan_onnx(const std::string& file, const PlanOptions& options, const Machine& machine) {
  const auto planner = std::make_shared<OnnxPlanner>(file, options, machine);
  ModelAnswer answer = planner->answer(options, machine);
  if (answer.method == "probe") answer.find_remedies = std::bind_front(&OnnxPlanner::remedies, planner);
  return answer;
}

}  // namespace tenure::cli
