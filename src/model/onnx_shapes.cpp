#include "model/onnx_shapes.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>

#include "base/text.hpp"

namespace tenure::model {
namespace {

using Numbers = std::vector<double>;
using Results = std::vector<OnnxTensor>;

constexpr int64_t kMaxValues = 64;
constexpr double kLongest = 1e15;

constexpr std::string_view kSameShape =
    " Abs Acos Asin Atan BatchNormalization BiasGelu Ceil Celu Clip Cos CumSum DequantizeLinear Dropout Elu Erf Exp "
    "FastGelu Floor Gelu GroupNormalization HardSigmoid HardSwish Identity InstanceNormalization IsInf IsNaN LRN "
    "LayerNormalization LeakyRelu Log LogSoftmax LpNormalization Mish Neg Not QuantizeLinear QuickGelu "
    "RMSNormalization RandomNormalLike RandomUniformLike Reciprocal Relu RotaryEmbedding Round ScatterElements "
    "ScatterND Selu Sigmoid Sign SimplifiedLayerNormalization Sin Softmax Softplus Softsign Sqrt Tan Tanh Trilu Cast "
    "CastLike ";
constexpr std::string_view kArithmetic = " Add Div Max Mean Min Mod Mul PRelu Pow Sub Sum Where ";
constexpr std::string_view kLogic = " And Equal Greater GreaterOrEqual Less LessOrEqual Or Xor ";
constexpr std::string_view kReshapes = " Flatten Identity Reshape Squeeze Unsqueeze ";

bool is_among(const std::string& kind, std::string_view names) {
  return !kind.empty() && names.find(strf(" {} ", kind)) != std::string_view::npos;
}

// Also what a failed at() throws.
[[noreturn]] void give_up() { throw std::out_of_range("no shape"); }

int64_t whole(double value) {
  if (std::isnan(value)) give_up();
  return static_cast<int64_t>(std::clamp(value, -kLongest, kLongest));
}

double product(std::span<const int64_t> lengths) {
  return std::accumulate(lengths.begin(), lengths.end(), 1.0, std::multiplies());
}

bool has_values(const OnnxTensor& tensor) {
  return product(tensor.dimensions) == static_cast<double>(tensor.values.size());
}

size_t axis_in(double axis, size_t rank) {
  const int64_t index = whole(axis < 0 ? axis + static_cast<double>(rank) : axis);
  if (index < 0 || index >= static_cast<int64_t>(rank)) give_up();
  return index;
}

Dimensions broadcast(Dimensions one, Dimensions other) {
  if (one.size() < other.size()) std::swap(one, other);
  for (size_t back = 1; back <= other.size(); ++back) {
    int64_t& length = one[one.size() - back];
    const int64_t others = other[other.size() - back];
    if (length != others && length != 1 && others != 1) give_up();
    if (length == 1) length = others;
  }
  return one;
}

class Step {
 public:
  Step(const OnnxNode& node, std::span<const OnnxTensor* const> inputs)
      : node_(node), kind_(node.kind), inputs_(inputs) {}

  Results infer() const {
    if (kind_ == "Constant") return {constant()};
    if (is_among(kind_, kSameShape)) return {same_shape()};
    if (is_among(kind_, kArithmetic) || is_among(kind_, kLogic)) return {elementwise()};
    if (kind_ == "Split") return split();
    if (kind_ == "DynamicQuantizeLinear") return {{kOnnxUint8, shape(0)}, {kOnnxFloat}, {kOnnxUint8}};
    if (kind_.starts_with("Reduce") || kind_ == "ArgMax" || kind_ == "ArgMin") return {reduce()};
    if (kind_.find("MatMul") != std::string::npos || kind_ == "Gemm") return {multiply()};
    if (kind_.find("Conv") != std::string::npos || kind_.ends_with("Pool")) return {slide()};
    constexpr std::pair<std::string_view, OnnxTensor (Step::*)() const> kOthers[] = {
        {"Concat", &Step::concat},
        {"ConstantOfShape", &Step::filled},
        {"Expand", &Step::expand},
        {"Flatten", &Step::flatten},
        {"Gather", &Step::gather},
        {"GatherElements", &Step::gather_elements},
        {"Pad", &Step::pad},
        {"Range", &Step::range},
        {"Reshape", &Step::reshape},
        {"Resize", &Step::resize},
        {"Shape", &Step::shape_of},
        {"Slice", &Step::slice},
        {"Squeeze", &Step::squeeze},
        {"Tile", &Step::tile},
        {"Transpose", &Step::transpose},
        {"Unsqueeze", &Step::unsqueeze}};
    for (const auto& [kind, infer_one] : kOthers) {
      if (kind == kind_) return {(this->*infer_one)()};
    }
    return {};
  }

 private:
  bool given(size_t index) const { return index < inputs_.size() && inputs_[index]; }
  const OnnxTensor& input(size_t index) const {
    if (!given(index)) give_up();
    return *inputs_[index];
  }
  const Dimensions& shape(size_t index) const { return input(index).dimensions; }
  const Numbers& values(size_t index) const {
    if (!has_values(input(index))) give_up();
    return input(index).values;
  }
  Dimensions lengths(size_t index) const {
    Dimensions read(values(index).size());
    std::ranges::transform(values(index), read.begin(), whole);
    return read;
  }
  const OnnxAttribute& attribute(std::string_view name) const {
    static const OnnxAttribute absent;
    const auto found = node_.attributes.find(name);
    return found == node_.attributes.end() ? absent : found->second;
  }
  double number(std::string_view name, double usual, size_t index = 0) const {
    const Numbers& numbers = attribute(name).numbers;
    return index < numbers.size() ? numbers[index] : usual;
  }
  // Later versions of an operator take as an input what earlier ones have as an attribute.
  const Numbers& list(std::string_view name, size_t index) const {
    return given(index) ? values(index) : attribute(name).numbers;
  }
  OnnxTensor reshaped(Dimensions dimensions) const { return {input(0).type, std::move(dimensions), input(0).values}; }

  OnnxTensor constant() const {
    if (attribute("value").tensor) return *attribute("value").tensor;
    if (node_.attributes.empty()) give_up();
    const auto& [name, value] = *node_.attributes.begin();
    return {name.find("int") != std::string::npos ? kOnnxInt64 : kOnnxFloat,
            name.ends_with('s') ? Dimensions{std::ssize(value.numbers)} : Dimensions{}, value.numbers};
  }

  OnnxTensor same_shape() const {
    OnnxTensor result = input(0);
    if (kind_ == "Cast") result.type = static_cast<int>(std::clamp(number("to", 1), 0.0, 255.0));
    if (kind_ == "CastLike" || kind_ == "DequantizeLinear") result.type = input(1).type;
    if (kind_ == "QuantizeLinear" || kind_.starts_with("Is")) result.type = kOnnxUint8;
    const bool integers = result.type == kOnnxInt64 || result.type == kOnnxInt32;
    for (double& value : result.values) {
      value = kind_ == "Floor"  ? std::floor(value)
              : kind_ == "Ceil" ? std::ceil(value)
              : kind_ == "Neg"  ? -value
              : kind_ == "Sqrt" ? std::sqrt(value)
              : kind_ == "Not"  ? value == 0
              : integers        ? std::trunc(value)
                                : value;
    }
    if (!is_among(kind_, " Cast CastLike Ceil Floor Identity Neg Not Sqrt ")) result.values.clear();
    return result;
  }

  std::optional<double> combined(const Numbers& operands, bool integers) const {
    const double a = operands.at(0);
    const double b = operands.at(1);
    if (kind_ == "Where") return a != 0 ? b : operands.at(2);
    const std::pair<std::string_view, double> results[] = {
        {"Add", a + b},          {"Sub", a - b},
        {"Mul", a * b},          {"Div", integers ? std::trunc(a / b) : a / b},
        {"Min", std::min(a, b)}, {"Max", std::max(a, b)},
        {"Equal", a == b},       {"Mod", a - b * std::floor(a / b)},
        {"Less", a < b},         {"Greater", a > b}};
    const auto* found = std::ranges::find(results, kind_, [](const auto& entry) { return entry.first; });
    return found == std::end(results) || operands.size() != 2 ? std::nullopt : std::optional(found->second);
  }

  OnnxTensor elementwise() const {
    OnnxTensor result{is_among(kind_, kLogic) ? kOnnxBool : input(kind_ == "Where").type};
    bool known = inputs_.size() >= 2;
    for (size_t index = 0; index < inputs_.size(); ++index) {
      result.dimensions = broadcast(result.dimensions, shape(index));
      known &= has_values(input(index));
    }
    if (!known || result.dimensions.size() > 1) return result;
    for (int64_t item = 0; item < whole(product(result.dimensions)); ++item) {
      Numbers operands;
      for (const OnnxTensor* operand : inputs_)
        operands.push_back(operand->values.at(operand->values.size() == 1 ? 0 : item));
      if (const auto value = combined(operands, result.type == kOnnxInt64 || result.type == kOnnxInt32)) {
        result.values.push_back(*value);
      }
    }
    return result;
  }

  Results split() const {
    const size_t axis = axis_in(number("axis", 0), shape(0).size());
    const Numbers& sizes = list("split", 1);
    const int64_t parts = std::ssize(node_.outputs);
    Results results;
    for (int64_t part = 0; part < parts; ++part) {
      const int64_t each = (shape(0)[axis] + parts - 1) / parts;
      results.push_back({input(0).type, shape(0)});
      results.back().dimensions[axis] =
          sizes.empty() ? std::min(each, shape(0)[axis] - part * each) : whole(sizes.at(part));
    }
    return results;
  }

  OnnxTensor reduce() const {
    const bool picks = kind_.starts_with("Arg");
    const Numbers axes = picks ? Numbers{number("axis", 0)} : list("axes", 1);
    OnnxTensor result{picks ? kOnnxInt64 : input(0).type};
    for (size_t axis = 0; axis < shape(0).size(); ++axis) {
      const auto is_this = [&](double named) { return axis_in(named, shape(0).size()) == axis; };
      const bool reduced = axes.empty() || std::ranges::any_of(axes, is_this);
      if (!reduced || number("keepdims", 1) != 0) result.dimensions.push_back(reduced ? 1 : shape(0)[axis]);
    }
    return result;
  }

  OnnxTensor multiply() const {
    Dimensions left = shape(0);
    if (left.empty() || kind_.starts_with("QLinear")) give_up();
    if (kind_ == "MatMulNBits") {
      left.back() = whole(number("N", -1));
      return {input(0).type, left};
    }
    Dimensions right = shape(1);
    if (right.empty()) give_up();
    if (number("transA", 0) != 0) std::swap(left.at(left.size() - 2), left.back());
    if (number("transB", 0) != 0) std::swap(right.at(right.size() - 2), right.back());
    const auto stack = [](const Dimensions& sides) {
      return Dimensions(sides.begin(), sides.end() - std::min<ptrdiff_t>(2, std::ssize(sides)));
    };
    Dimensions result = broadcast(stack(left), stack(right));
    if (left.size() > 1) result.push_back(left[left.size() - 2]);
    if (right.size() > 1) result.push_back(right.back());
    return {kind_.find("Integer") != std::string::npos ? kOnnxInt32 : input(0).type, result};
  }

  // Convolutions and pools.
  OnnxTensor slide() const {
    Dimensions result = shape(0);
    const bool pools = kind_.ends_with("Pool");
    const bool spreads = kind_ == "ConvTranspose";
    if (result.size() < 3) give_up();
    const Dimensions& kernel = pools ? result : shape(kind_.starts_with("QLinear") ? 3 : 1);
    if (!pools) result[1] = spreads ? whole(static_cast<double>(kernel.at(1)) * number("group", 1)) : kernel.at(0);
    const size_t sides = result.size() - 2;
    for (size_t side = 0; side < sides; ++side) {
      const auto length = static_cast<double>(result[side + 2]);
      const double stride = number("strides", 1, side);
      const double span =
          (number("kernel_shape", static_cast<double>(kernel.at(side + 2)), side) - 1) * number("dilations", 1, side) +
          1;
      const double pads = number("pads", 0, side) + number("pads", 0, side + sides);
      const double steps = (length + pads - span) / stride;
      double made = (number("ceil_mode", 0) != 0 ? std::ceil(steps) : std::floor(steps)) + 1;
      if (spreads) made = stride * (length - 1) + number("output_padding", 0, side) + span - pads;
      if (attribute("auto_pad").text.starts_with("SAME")) made = spreads ? length * stride : std::ceil(length / stride);
      result[side + 2] = whole(made);
    }
    return {kind_ == "ConvInteger" ? kOnnxInt32 : input(0).type, result};
  }

  OnnxTensor concat() const {
    OnnxTensor result = input(0);
    const size_t axis = axis_in(number("axis", 0), result.dimensions.size());
    for (size_t index = 1; index < inputs_.size(); ++index) {
      result.dimensions[axis] = whole(static_cast<double>(result.dimensions[axis] + shape(index).at(axis)));
      if (axis == 0 && std::ssize(result.values) <= kMaxValues) {
        result.values.insert(result.values.end(), input(index).values.begin(), input(index).values.end());
      }
    }
    return result;
  }

  OnnxTensor filled() const {
    const OnnxTensor value = attribute("value").tensor.value_or(OnnxTensor{kOnnxFloat, {}, {0}});
    OnnxTensor result{value.type, lengths(0)};
    const int64_t count = whole(product(result.dimensions));
    if (count >= 0 && count <= kMaxValues && !value.values.empty()) result.values.assign(count, value.values.front());
    return result;
  }

  OnnxTensor expand() const { return reshaped(broadcast(shape(0), lengths(1))); }

  OnnxTensor flatten() const {
    const std::span sides(shape(0));
    const double axis = number("axis", 1);
    const size_t at = axis == static_cast<double>(sides.size()) ? sides.size() : axis_in(axis, sides.size());
    return reshaped({whole(product(sides.first(at))), whole(product(sides.subspan(at)))});
  }

  OnnxTensor gather() const {
    OnnxTensor result{input(0).type, shape(0)};
    const auto axis = static_cast<ptrdiff_t>(axis_in(number("axis", 0), shape(0).size()));
    result.dimensions.insert(result.dimensions.erase(result.dimensions.begin() + axis), shape(1).begin(),
                             shape(1).end());
    if (shape(0).size() != 1 || !has_values(input(0))) return result;
    for (const double index : input(1).values) result.values.push_back(values(0)[axis_in(index, values(0).size())]);
    return result;
  }

  OnnxTensor gather_elements() const { return {input(0).type, shape(1)}; }

  OnnxTensor pad() const {
    Dimensions result = shape(0);
    const Numbers& pads = list("pads", 1);
    if (pads.size() != 2 * result.size()) give_up();
    for (size_t axis = 0; axis < result.size(); ++axis) result[axis] += whole(pads[axis] + pads[axis + result.size()]);
    return {input(0).type, result};
  }

  OnnxTensor range() const {
    return {input(0).type,
            {std::max<int64_t>(whole(std::ceil((values(1).at(0) - values(0).at(0)) / values(2).at(0))), 0)}};
  }

  OnnxTensor reshape() const {
    Dimensions result = lengths(1);
    for (size_t axis = 0; axis < result.size(); ++axis) {
      if (result[axis] == 0 && number("allowzero", 0) == 0) result[axis] = shape(0).at(axis);
    }
    if (const auto rest = std::ranges::find(result, -1); rest != result.end())
      *rest = whole(product(shape(0)) / -product(result));
    if (product(result) != product(shape(0))) give_up();
    return reshaped(result);
  }

  OnnxTensor resize() const {
    if (given(3)) return {input(0).type, lengths(3)};
    Dimensions result = shape(0);
    const Numbers& scales = values(inputs_.size() == 2 ? 1 : 2);
    for (size_t axis = 0; axis < result.size(); ++axis)
      result[axis] = whole(static_cast<double>(result[axis]) * scales.at(axis));
    return {input(0).type, result};
  }

  OnnxTensor shape_of() const {
    const int64_t rank = std::ssize(shape(0));
    const auto bound = [&](double place) {
      return std::clamp<int64_t>(whole(place) + (place < 0 ? rank : 0), 0, rank);
    };
    const int64_t start = bound(number("start", 0));
    const int64_t end = std::max(start, bound(number("end", kLongest)));
    return {kOnnxInt64, {end - start}, {shape(0).begin() + start, shape(0).begin() + end}};
  }

  OnnxTensor slice() const {
    OnnxTensor result{input(0).type, shape(0)};
    const Numbers& starts = list("starts", 1);
    const Numbers& axes = list("axes", 3);
    for (size_t index = 0; index < starts.size(); ++index) {
      int64_t& length =
          result.dimensions[axis_in(axes.empty() ? static_cast<double>(index) : axes.at(index), shape(0).size())];
      const int64_t step = given(4) ? whole(values(4).at(index)) : 1;
      if (step == 0) give_up();
      const auto bound = [&](double place) {
        return std::clamp<int64_t>(whole(place) + (place < 0 ? length : 0), -(step < 0), length - (step < 0));
      };
      const int64_t start = bound(starts[index]);
      length = std::max<int64_t>((bound(list("ends", 2).at(index)) - start + step - (step > 0 ? 1 : -1)) / step, 0);
      if (shape(0).size() != 1 || starts.size() != 1 || !has_values(input(0))) continue;
      for (int64_t item = 0; item < length; ++item) result.values.push_back(values(0).at(start + item * step));
    }
    return result;
  }

  OnnxTensor squeeze() const {
    Dimensions result = shape(0);
    const Numbers& axes = list("axes", 1);
    for (const double axis : axes) result[axis_in(axis, result.size())] = -1;
    std::erase(result, axes.empty() ? 1 : -1);
    return reshaped(result);
  }

  OnnxTensor unsqueeze() const {
    const Numbers& axes = list("axes", 1);
    Dimensions result(shape(0).size() + axes.size(), -1);
    for (const double axis : axes) result[axis_in(axis, result.size())] = 1;
    size_t next = 0;
    for (int64_t& length : result) length = length < 0 ? shape(0).at(next++) : length;
    return reshaped(result);
  }

  OnnxTensor tile() const {
    Dimensions result = shape(0);
    for (size_t axis = 0; axis < result.size(); ++axis)
      result[axis] = whole(static_cast<double>(result[axis]) * values(1).at(axis));
    return {input(0).type, result};
  }

  OnnxTensor transpose() const {
    Dimensions result(shape(0).rbegin(), shape(0).rend());
    const Numbers& order = attribute("perm").numbers;
    for (size_t axis = 0; axis < order.size(); ++axis) result.at(axis) = shape(0)[axis_in(order[axis], result.size())];
    return {input(0).type, result};
  }

  const OnnxNode& node_;
  const std::string& kind_;
  std::span<const OnnxTensor* const> inputs_;
};

}  // namespace

std::vector<OnnxTensor> infer_results(const OnnxNode& node, std::span<const OnnxTensor* const> inputs) {
  try {
    Results results = Step(node, inputs).infer();
    for (OnnxTensor& result : results) {
      if (!onnx_bytes(result.type, result.dimensions)) return {};
      if (!has_values(result) || std::ssize(result.values) > kMaxValues) result.values.clear();
    }
    return results;
  } catch (const std::out_of_range&) {
    return {};
  }
}

bool only_reshapes(const OnnxNode& node) { return is_among(node.kind, kReshapes); }

}  // namespace tenure::model
