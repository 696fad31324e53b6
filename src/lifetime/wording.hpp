// How scopes and objects appear in reports and messages. Users' text comes out printable.
#pragma once

#include "lifetime/graph.hpp"

namespace tenure::lifetime {

// The node is locked. A scope's bytes are its host account's, so settle it first. Paths are as in `path_of`.
Entry entry_of(const Node& node, uint32_t role, bool with_path = false);

// "server/model"; empty for the process scope. Its ancestors are locked. A long path keeps its innermost names.
std::string path_of(const Scope& scope);

// `llama_model "weights"`.
std::string label(const Node& node);
std::string label(const Entry& entry);
std::string scope_label(std::string_view path);

// " at main.cpp:12 (main)", or nothing.
std::string place_of(StackId site);

// The label, size, state, scope and site, on one line.
std::string summary(const Entry& entry);

[[noreturn]] void refuse_sealed(const Scope& scope);

}  // namespace tenure::lifetime
