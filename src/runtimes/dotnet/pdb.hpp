// Source lines from a portable PDB, beside an assembly or inside it. The runtime's own reader cannot be used inside
// malloc: it loads assemblies and ICU, and ends the process where there is no ICU.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tenure::runtimes::dotnet {

struct SourceLine {
  std::string file;
  uint32_t line = 0;
};

// The PDB that was built with that assembly. Empty if there is none.
std::string read_pdb_of(const std::string& assembly);

// Nothing if the method has no lines, or the PDB is damaged.
std::optional<SourceLine> line_in(std::string_view pdb, uint32_t method_token, uint32_t il_offset);

}  // namespace tenure::runtimes::dotnet
