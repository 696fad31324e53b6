#include "model/json_file.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "model/header_reader.hpp"

namespace tenure::model {
namespace {

constexpr int kMaxJsonDepth = 64;
constexpr uint64_t kMaxJsonValues = 2'000'000;

// Bounds the tree before it is built. Python also writes numbers that JSON lacks, which get stand-ins.
void prepare(std::string& text, const std::string& path, uint64_t start) {
  int depth = 0;
  uint64_t values = 0;
  bool quoted = false;
  for (size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (quoted) {
      at += letter == '\\';
      quoted = letter != '"';
      continue;
    }
    quoted = letter == '"';
    if (letter == ']' || letter == '}') depth = std::max(depth - 1, 0);
    if ((letter == '[' || letter == '{') && ++depth > kMaxJsonDepth) {
      reject_at(path, start + at, strf("JSON is nested past the limit of {}", kMaxJsonDepth));
    }
    if ((letter == ',' || letter == '[' || letter == '{') && ++values > kMaxJsonValues) {
      reject_at(path, start + at, strf("JSON passes the limit of {} values", with_commas(kMaxJsonValues)));
    }
    if (letter == 'I' && text.compare(at, 8, "Infinity") == 0) text.replace(at, 8, "1e300   ");
    if (letter == 'N' && text.compare(at, 3, "NaN") == 0) text.replace(at, 3, "0.5");
  }
}

}  // namespace

JsonFile::JsonFile(const std::string& path, uint64_t start, uint64_t length) : path_(path), start_(start) {
  HeaderReader reader(path);
  length = std::min(length, reader.file_size() - start);
  if (length > kMaxJsonBytes) {
    reader.reject(start, strf("{} of JSON; the limit is {}", format_size(length), format_size(kMaxJsonBytes)));
  }
  reader.skip(start);
  text_.reserve(length);
  while (text_.size() < length) text_ += reader.take(std::min(length - text_.size(), 64 * kKiB));
  if (text_.starts_with("\xff\xfe") || text_.starts_with("\xfe\xff")) {
    reader.reject(start, "this is UTF-16, which transformers cannot read either; save it as UTF-8");
  }
  prepare(text_, path, start);
  try {
    root_ = nlohmann::json::parse(text_);
  } catch (const nlohmann::json::parse_error& error) {
    std::string_view cause = error.what();
    cause.remove_prefix(std::min(cause.find("] ") + 2, cause.size()));
    reader.reject(start + std::max<size_t>(error.byte, 1) - 1,
                  strf("not JSON, or cut off: {}", cause.substr(0, cause.find("; last read"))));
  } catch (const nlohmann::json::out_of_range&) {
    reader.reject(start, "its JSON has a number that is too large");
  }
  if (!root_.is_object()) reader.reject(start, "its JSON is not an object");
}

void JsonFile::reject(std::string_view key, std::string_view cause) const {
  const size_t found = text_.find(strf("\"{}\"", key));
  reject_at(path_, start_ + (found == std::string::npos ? 0 : found), cause);
}

}  // namespace tenure::model
