#include "cli/terminal.hpp"

#include <fcntl.h>

#include <cerrno>
#include <cstdlib>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "record/format.hpp"

namespace tenure::cli {

bool wants_colour(int descriptor) {
  const char* no_colour = std::getenv("NO_COLOR");
  const char* terminal = std::getenv("TERM");
  return isatty(descriptor) && !(no_colour && *no_colour) && !(terminal && std::string_view(terminal) == "dumb");
}

std::string as_invoked(std::string text, std::string_view before) {
  const std::string_view name = program_invocation_name;
  if (!name.starts_with("java -jar ")) return text;
  const std::string usual = strf("{}tenure ", before), typed = strf("{}{} ", before, printable(name));
  for (size_t at = text.find(usual); at != std::string::npos; at = text.find(usual, at + typed.size()))
    text.replace(at, usual.size(), typed);
  return text;
}

void say(std::string_view message) { write_all(STDERR_FILENO, as_invoked(strf("tenure: {}\n", message))); }

void write_result(std::string_view text, const std::optional<std::string>& path) {
  const bool to_file = path && *path != "-";
  if (to_file && path->ends_with(record::kFileSuffix) && access(path->c_str(), F_OK) == 0) {
    throw InputError(strf("{} is a recording, and is not overwritten", printable(*path)));
  }
  const Descriptor file(to_file ? open(path->c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666) : -1);
  if ((!to_file || file) && write_all(to_file ? file.get() : STDOUT_FILENO, text)) return;
  const int error = errno;
  throw InputError(strf("cannot write {}: {}", to_file ? printable(*path) : "standard output", errno_text(error)));
}

}  // namespace tenure::cli
