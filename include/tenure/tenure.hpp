// The whole C++ wrapper of tenure. Header-only, C++17.
#pragma once

#include "tenure/adapters.hpp"
#include "tenure/buffer.hpp"
#include "tenure/core.hpp"
#include "tenure/models.hpp"
#include "tenure/plan.hpp"
