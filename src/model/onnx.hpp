// An ONNX file's graph, without its weights' data. The file is mapped, and only the pages that describe it are read.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tenure::model {

inline constexpr size_t kMaxOnnxRank = 16;
inline constexpr uint64_t kMaxOnnxBytes = uint64_t{1} << 50;

using Dimensions = std::vector<int64_t>;

// By TensorProto's numbers, which are ONNX Runtime's too.
enum OnnxType : int {
  kOnnxFloat = 1,
  kOnnxUint8 = 2,
  kOnnxInt32 = 6,
  kOnnxInt64 = 7,
  kOnnxString = 8,
  kOnnxBool = 9,
  kOnnxHalf = 10,
  kOnnxDouble = 11,
  kOnnxBfloat = 16,
};

// Empty and 0 for a type that is not known.
std::string_view onnx_type_name(int type);
uint64_t onnx_type_bits(int type);

// Nothing if a dimension is negative, or the size passes the limit.
std::optional<uint64_t> onnx_bytes(int type, const Dimensions& dimensions);

struct OnnxTensor {
  int type = 0;
  Dimensions dimensions;
  std::vector<double> values;  // only of a few elements, which may be a shape
};

struct OnnxAttribute {
  std::vector<double> numbers;
  std::string text;
  std::optional<OnnxTensor> tensor;
};

struct OnnxNode {
  std::string kind;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::map<std::string, OnnxAttribute, std::less<>> attributes;
};

struct OnnxInput {
  std::string name;
  int type = 0;  // 0 if it is no tensor
  bool ranked = false;
  Dimensions dimensions;           // -1 where free
  std::vector<std::string> names;  // of the free ones
};

struct Onnx {
  std::vector<OnnxInput> inputs;
  std::vector<std::string> outputs;
  std::vector<OnnxNode> nodes;  // of the main graph
  std::map<std::string, OnnxTensor, std::less<>> weights;
  std::map<std::string, uint64_t> bytes_by_type;  // of the weights in every graph and constant
  uint64_t weight_bytes = 0;
  uint64_t external_bytes = 0;  // the part in other files
  uint64_t missing_bytes = 0;   // the part that those lack
  uint64_t largest_weight = 0;
};

// By its name, or by the way that its first bytes are laid out.
bool looks_like_onnx(const std::string& path);

// Throws InputError.
Onnx read_onnx(const std::string& path);

}  // namespace tenure::model
