// A binding may keep an engine's functions as delegates, which a patched table does not reach.
#pragma once

#include <functional>

namespace tenure::runtimes::dotnet {

// For each static delegate field of that class, if its assembly is loaded. `replacement` gives null to leave one.
void replace_delegates(const char* assembly, const char* type, const std::function<void*(void* function)>& replacement);

}  // namespace tenure::runtimes::dotnet
