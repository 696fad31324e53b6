// One line for each runtime. The first that knows the calling thread gives its stack.
#pragma once

// clang-format off
#define TENURE_RUNTIMES(RUNTIME) \
  RUNTIME(python) \
  RUNTIME(java) \
  RUNTIME(dotnet)
// clang-format on
