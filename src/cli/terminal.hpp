#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tenure::cli {

// Only on a terminal, and without NO_COLOR.
bool wants_colour(int descriptor);

// `text`, with each "tenure" that follows `before` as the user has to type it. The jar's launcher passes
// "java -jar FILE" as the command's name, since its user may have no `tenure`.
std::string as_invoked(std::string text, std::string_view before = "`");

// Prints "tenure: MESSAGE" to standard error.
void say(std::string_view message);

// Writes a command's result to `path`, or else to standard output. Throws InputError if that fails.
void write_result(std::string_view text, const std::optional<std::string>& path = std::nullopt);

}  // namespace tenure::cli
