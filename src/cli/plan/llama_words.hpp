// llama.cpp's own spellings, so that its command line can be pasted.
#pragma once

#include "cli/plan/options.hpp"

namespace tenure::cli {

// Puts what those words say into `options`, and returns the others. Throws InputError.
std::vector<std::string> take_llama_words(const std::vector<std::string>& words, PlanOptions& options);

}  // namespace tenure::cli
