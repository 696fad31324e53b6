// Lines for a terminal.
#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "base/text.hpp"
#include "report/report.hpp"

namespace tenure::report {

enum Style { kPlain = 0, kBold = 1, kFaint = 2, kRed = 31, kGreen = 32, kYellow = 33 };

inline Style style_of(Verdict verdict) {
  return verdict <= Verdict::kRising ? kRed : verdict == Verdict::kSteady ? kGreen : kYellow;
}

class Page {
 public:
  explicit Page(bool colour) : colour_(colour) {}

  // Everything passes through here, so no name can reach the terminal as a control sequence.
  void line(size_t indent, std::string_view text, Style style = kPlain) {
    const std::string safe = printable(text);
    text_.append(indent, ' ');
    text_ += colour_ && style != kPlain ? strf("\x1b[{}{}m{}\x1b[0m\n", style >= kRed ? "1;" : "", int{style}, safe)
                                        : safe + "\n";
  }

  // The lines after the first are indented by `hang` more.
  void paragraph(size_t indent, std::string_view text, size_t hang = 0) {
    for (; !text.empty(); indent += std::exchange(hang, 0)) {
      size_t end = text.find('\n');
      if (std::min(end, text.size()) > kWidth - indent) {
        end = text.rfind(' ', kWidth - indent);
        if (end == std::string_view::npos || end == 0) end = text.find_first_of(" \n", 1);
      }
      line(indent, text.substr(0, end));
      text.remove_prefix(end == std::string_view::npos ? text.size() : end + 1);
    }
  }

  // Shows the first `most` items, and says how many more there are.
  template <class Item, class Show>
  void some(size_t indent, const std::vector<Item>& items, size_t most, Show show) {
    for (size_t at = 0; at < std::min(items.size(), most); ++at) show(items[at]);
    if (items.size() > most)
      line(indent, strf("and {} more; --format json has them all", with_commas(items.size() - most)), kFaint);
  }

  void gap() { text_ += '\n'; }
  const std::string& text() const { return text_; }

 private:
  static constexpr size_t kWidth = 100;

  bool colour_;
  std::string text_;
};

}  // namespace tenure::report
