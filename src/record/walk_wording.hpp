// A holder in words. They may hold the user's text, so they are not yet safe to print.
#pragma once

#include "record/walk.hpp"

namespace tenure::record {

// "held by static App.CACHE -> [*] (OnnxTensor)", or what else became of it.
std::string describe(const Holder& holder, Language language);

// Without its package.
std::string short_type(const std::string& type);

}  // namespace tenure::record
