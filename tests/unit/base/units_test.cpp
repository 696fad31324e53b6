#include "base/units.hpp"

#include <gtest/gtest.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace tenure {
namespace {

using namespace std::chrono_literals;

TEST(Units, SizesReadInEverySpelling) {
  EXPECT_EQ(parse_size("4096"), 4096U);
  EXPECT_EQ(parse_size("64K"), 65536U);
  EXPECT_EQ(parse_size(" 1.5 GiB "), 1610612736U);
  EXPECT_EQ(parse_size("8gb"), 8'000'000'000U);
  EXPECT_EQ(parse_size("9007199254740993"), 9007199254740993U);
}

TEST(Units, BadSizesAreRefused) {
  for (const char* text : {"", "G", ".", "-1", "1,5G", "1.2.3", "4 apples", "1e9", "9999999999G", "nan"}) {
    EXPECT_THROW(parse_size(text), InputError) << text;
  }
  EXPECT_THROW(parse_size(std::string(200, '9')), InputError);
}

TEST(Units, Times) {
  EXPECT_EQ(parse_time("250ms"), 250ms);
  EXPECT_EQ(parse_time("0.5"), 500ms);
  EXPECT_EQ(parse_time("5m"), 5min);
  EXPECT_THROW(parse_time("soon"), InputError);
  EXPECT_EQ(format_time(4100ms), "4.1 s");
}

TEST(Units, SizesNeverPrintAs1024OfAUnit) {
  EXPECT_EQ(format_size(1023), "1023 B");
  EXPECT_EQ(format_size(kMiB - 1), "1.0 MiB");
}

TEST(Text, TerminalEscapesAndInvalidBytesStayText) {
  EXPECT_EQ(printable("a\x1b[2J\n\xff\xc2\x9b\u00e9"), "a\\x1b[2J\\x0a\\xff\\xc2\\x9b\u00e9");
  EXPECT_EQ(valid_utf8("\xc0\x80z\xe2\x82"), "\uFFFD\uFFFDz\uFFFD\uFFFD");
  EXPECT_EQ(plural(2000, "value"), "2,000 values");
}

TEST(Files, KeyedNumbersMatchWholeKeys) {
  EXPECT_EQ(keyed_number("file_mapped 7\nfile 5\n", "file"), 5U);
  EXPECT_EQ(keyed_number("MemTotal:   2 kB", "MemTotal:"), 2048U);
  EXPECT_EQ(keyed_number("file_mapped 7\n", "file"), std::nullopt);
}

}  // namespace
}  // namespace tenure
