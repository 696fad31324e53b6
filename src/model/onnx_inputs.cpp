#include "model/onnx_inputs.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace tenure::model {
namespace {

constexpr size_t kMostListed = 8;
constexpr uint64_t kMostKnobs = 4;

std::string declared(const OnnxInput& input) {
  std::string text = printable(input.name) + " [";
  for (size_t axis = 0; axis < input.dimensions.size(); ++axis) {
    if (axis > 0) text += ", ";
    const std::string& name = input.names[axis];
    text += input.dimensions[axis] >= 0 ? std::to_string(input.dimensions[axis]) : name.empty() ? "?" : printable(name);
  }
  return text + "]";
}

std::string input_list(const Onnx& model) {
  std::string text = model.inputs.empty() ? "it has no inputs" : "its inputs are";
  for (size_t index = 0; index < std::min(model.inputs.size(), kMostListed); ++index) {
    text += (index ? ", " : " ") + declared(model.inputs[index]);
  }
  return model.inputs.size() > kMostListed ? text + " and more" : text;
}

bool takes(const OnnxInput& input, const Dimensions& shape) {
  return !input.ranked || std::ranges::equal(input.dimensions, shape, [](int64_t declared_length, int64_t length) {
    return declared_length < 0 || declared_length == length;
  });
}

bool mentions(std::string_view name, std::string_view word) { return lower_case(name).find(word) != std::string::npos; }

// Values that keep most models within their tables, and that switch nothing off.
double usual_fill(const Feed& feed, const Feed& first) {
  if (feed.type == kOnnxBool) return feed.dimensions.size() > 1;
  if (feed.type != kOnnxInt64 && feed.type != kOnnxInt32) {
    return mentions(feed.name, "mask") || feed.bytes() * 8 <= kMostKnobs * onnx_type_bits(feed.type);
  }
  if (mentions(feed.name, "type") || mentions(feed.name, "segment") || feed.name == "sid") return 0;
  if (feed.name == "sr" || mentions(feed.name, "rate")) return 16'000;
  const bool is_length = mentions(feed.name, "len") && feed.dimensions.size() <= 1 && first.dimensions.size() > 1;
  return is_length ? static_cast<double>(*std::max_element(first.dimensions.begin() + 1, first.dimensions.end())) : 1;
}

bool holds_tokens(const Feed& feed) {
  const bool integers = feed.type == kOnnxInt64 || feed.type == kOnnxInt32;
  return integers && feed.fill == 1 && feed.dimensions.size() > 1 && !mentions(feed.name, "mask");
}

std::vector<std::optional<Dimensions>> given_shapes(const Onnx& model, const Shapes& shapes) {
  std::vector<std::optional<Dimensions>> given(model.inputs.size());
  for (const bool named : {true, false}) {
    for (const auto& [name, shape] : shapes) {
      if (name.empty() == named) continue;
      bool used = false;
      for (size_t index = 0; index < given.size(); ++index) {
        const OnnxInput& input = model.inputs[index];
        if ((named && input.name != name) || !takes(input, shape)) continue;
        if (named || !given[index]) given[index] = shape;
        used = true;
      }
      if (used) continue;
      throw InputError(strf("--shape {}{}{} is for no input of this model: {}", printable(name), named ? "=" : "",
                            dimensions_text(shape), input_list(model)));
    }
  }
  return given;
}

}  // namespace

std::string dimensions_text(const Dimensions& dimensions) {
  std::string text;
  for (const int64_t length : dimensions) text += strf("x{}", length);
  return text.empty() ? "scalar" : text.substr(1);
}

Feeds resolve_feeds(const Onnx& model, const Shapes& shapes, const Fills& fills) {
  const std::vector<std::optional<Dimensions>> given = given_shapes(model, shapes);
  std::map<std::string, int64_t> lengths;
  for (size_t index = 0; index < given.size(); ++index) {
    const std::vector<std::string>& names = model.inputs[index].names;
    for (size_t axis = 0; given[index] && axis < names.size(); ++axis) {
      if (!names[axis].empty()) lengths.emplace(names[axis], (*given[index])[axis]);
    }
  }
  Feeds feeds;
  uint64_t total = 0;
  for (size_t index = 0; index < given.size(); ++index) {
    const OnnxInput& input = model.inputs[index];
    Feed feed{input.name, input.type, given[index].value_or(input.dimensions)};
    bool assumed = !input.ranked && !given[index];
    for (size_t axis = 0; axis < feed.dimensions.size(); ++axis) {
      if (feed.dimensions[axis] >= 0) continue;
      const std::string& name = input.names[axis];
      assumed |= !lengths.contains(name);
      feed.dimensions[axis] = lengths.contains(name) ? lengths[name] : !name.starts_with("past");
    }
    const std::optional<uint64_t> bytes = onnx_bytes(feed.type, feed.dimensions);
    total += bytes.value_or(0);
    if (!bytes || total > kMaxOnnxBytes) {
      throw InputError(
          strf("input {} as {} passes the limit of 1 PiB", printable(input.name), dimensions_text(feed.dimensions)));
    }
    if (assumed) feeds.assumed.push_back(input.name);
    feed.fill = usual_fill(feed, feeds.inputs.empty() ? feed : feeds.inputs.front());
    feed.varied = holds_tokens(feed);
    feeds.inputs.push_back(std::move(feed));
  }
  for (const auto& [name, value] : fills) {
    const auto feed = std::ranges::find(feeds.inputs, name, &Feed::name);
    if (feed == feeds.inputs.end()) {
      throw InputError(strf("--fill {} is for no input of this model: {}", printable(name), input_list(model)));
    }
    feed->fill = value;
    feed->varied = false;
  }
  return feeds;
}

}  // namespace tenure::model
