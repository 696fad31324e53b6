// Holders in words. They may hold the user's text, so they are not yet safe to print.
#pragma once

#include "report/report.hpp"

namespace tenure::report {

// A paragraph for each of the larger holders.
std::vector<std::string> describe_holders(const Finding& finding);

// What to do about the holders. Where `is_whole` is false, the advice for the type follows it.
struct HolderAdvice {
  std::string text;
  bool is_whole = false;
};

HolderAdvice holder_advice(const Finding& finding);

}  // namespace tenure::report
