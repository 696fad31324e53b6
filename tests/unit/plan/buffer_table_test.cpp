#include "plan/buffer_table.hpp"

#include <gmock/gmock.h>

#include <random>

#include "base/error.hpp"
#include "base/text.hpp"

namespace tenure::plan {
namespace {

using namespace std::string_literals;

// The buffers as "id lower upper size", or the error.
std::string outcome(const std::string& text) {
  try {
    BufferTable table(text);
    std::string result;
    for (const Buffer& b : table.problem().buffers()) result += strf("{} {} {} {};", b.id, b.lower, b.upper, b.size);
    return result;
  } catch (const InputError& error) {
    return error.what();
  }
}

TEST(BufferTable, ReadsWhatSpreadsheetsSave) {
  for (const char* text : {
           "id,lower,upper,size\na,0,2,1024\nb,1,3,5\n",
           "\xef\xbb\xbfID,Lower,UPPER,Size \r\na,0,2,1024\r\nb,1,3,5",
           "id\tlower\tupper\tsize\ra\t0\t2\t1024\rb\t1\t3\t5\r",
           "sep=;\n\"Sizes, by id;;;\n;;;\nid;lower;upper;size;\na;0;2;1024;\n;;;\n  \nb;1;3;5;\n;;;\n",
           "\"size\", \"note\", \"upper\", \"lower\", \"id\"\n\"1024\", \"x,\n\"\"y\"\"\", 2, 0, a\n5,,3,1,b\n",
           "id,lower,upper,size\na,0.0,2.00,1.024E+03\nb,1e0,30e-1,+5\n",
           "buffer_id,start,end,size\na,0,1,1K\nb,1,2,5 B\n",
       }) {
    EXPECT_EQ(outcome(text), "a 0 2 1024;b 1 3 5;") << text;
  }
  const std::u16string wide = u"\ufeffid,lower,upper,size\r\né€😀,0,2,8\r\n";
  EXPECT_EQ(outcome({reinterpret_cast<const char*>(wide.data()), 2 * wide.size()}), "é€😀 0 2 8;");
}

TEST(BufferTable, ReadsTheOptionalColumns) {
  BufferTable table(
      "id,begin,end,size,alignment,offset,hint,gaps,space\n"
      "a,-4,9,64,16,32,,5-6@8:24 -3--2,GPU\nb,0,0,1,,,7,,gpu\nc,0,0,1,,-1,-1,,\n");
  const std::vector<Buffer>& buffers = table.problem().buffers();
  EXPECT_EQ(buffers[0].alignment, 16);
  EXPECT_EQ(buffers[0].fixed_offset, 32);
  std::vector<uint64_t> live;
  for (const int time : {-4, -3, -2, -1, 5, 6, 7, 9, 10}) live.push_back(bytes_live_at(buffers[0], time));
  EXPECT_THAT(live, testing::ElementsAre(64, 0, 0, 64, 16, 16, 64, 64, 0));
  EXPECT_EQ(buffers[1].hint, 7);
  EXPECT_EQ(buffers[1].space, buffers[0].space);
  EXPECT_FALSE(buffers[2].fixed_offset || buffers[2].hint);
  EXPECT_EQ(table.problem().spaces()[buffers[2].space].name, "host");
}

TEST(BufferTable, NamesTheLineAndTheCause) {
  for (const auto& [row, message] : std::vector<std::pair<std::string, std::string>>{
           {"a,5,6,1", "duplicate id 'a', first used on line 2"},
           {"b,3,2,1", "buffer 'b' has a reversed range: it ends at 2, before it starts at 3"},
           {"b,0,1,99999999999999999999", "column 'size': '99999999999999999999' overflows 64 bits"},
           {"b,0,1,9223372036854775807", "buffer 'b' overflows the limit"},
           {"b,0,1,-8", "column 'size': -8 is negative"},
           {"b,0,1,1.5", "column 'size': '1.5' is not a whole number"},
           {"b,0,1,4.000", "column 'size': '4.000' may have a decimal point or a thousands point"},
           {"b,0,1,1.23457E+11", "column 'size': '1.23457E+11' looks rounded"},
           {"b,NaN,1,1", "column 'lower': 'NaN' is not a whole number"},
           {"b,\x1b[2J,1,1", "column 'lower': '\\x1b[2J'"},
           {"b,0", "column 'upper': the cell is empty"},
           {"b,0,1,1,,,,9", "there are 8 cells, but the header has 7"},
           {"\"b,0,1,1", "a quote is never closed"},
           {"b,0,1,1,0", "buffer 'b' has alignment 0"},
           {"b,0,1,1,4,10", "buffer 'b' is fixed at 10, which is no multiple"},
           {"b,0,1,1,1,7", "the fixed buffers 'a' and 'b' both use byte 7 at time 0"},
           {"b,0,9,1,,,3", "column 'gaps': '3' is not a gap"},
           {"b,0,9,1,,,3-10", "buffer 'b' has a gap outside its lifetime"},
           {"b,0,9,1,,,1-4 3-5", "buffer 'b' has gaps that overlap"},
           {"b,0,9,1,,,1-4@0:2", "buffer 'b' has a gap whose window"},
       }) {
    EXPECT_THAT(outcome("id,lower,upper,size,alignment,offset,gaps\r\na,0,2,8,,0\r\n\r\n" + row),
                testing::StartsWith("line 4: " + message));
  }
  EXPECT_EQ(outcome(""), "the file is empty");
  EXPECT_EQ(outcome("Title\nid,lower,upper\n"), "line 2: there is no 'size' column");
  EXPECT_EQ(outcome("id,lower,upper,end,size\n"), "line 1: the columns 'upper' and 'end' mean the same");
  EXPECT_THAT(outcome("a,0,1,8\n"), testing::HasSubstr("expected a header row"));
  EXPECT_THAT(outcome("id,start,end,size\na,3,2,8\n"), testing::HasSubstr("line 2: buffer 'a' has a reversed range"));
  EXPECT_THAT(outcome("id,lower,upper,size\na,0,1,8\nb,0,1,4\nTotal,0,2,12"),
              testing::HasSubstr("line 4: this is a row of totals"));
}

TEST(BufferTable, WritesItsRowsBackWithOffsets) {
  const std::vector<uint64_t> offsets = {16, 0};
  EXPECT_EQ(BufferTable("Title\nID;start;end;size;note\n\"a,\"\"1\"\"\";0;1;8;x\n\nb;0;0;4\n").with_offsets(offsets),
            "id,start,end,size,note,offset\n\"a,\"\"1\"\"\",0,1,8,x,16\nb,0,0,4,,0\n");
  EXPECT_EQ(BufferTable("id,offset,lower,upper,size\na,16,0,1,8\nb,,0,1,4\n").with_offsets(offsets),
            "id,offset,lower,upper,size\na,16,0,1,8\nb,0,0,1,4\n");
}

TEST(BufferTable, DamageGivesBuffersOrAnInputError) {
  const std::string clean = "id,start,end,size,gaps,offset\n\"a\",0,9,1e2,1-2@0:4 4-5,0\nb,1,3,5,,\n";
  const std::string alphabet = "\"\r\n,;-@:.e9 \0\xff"s;
  std::mt19937 random(1);
  for (int round = 0; round < 3000; ++round) {
    std::string text = clean;
    for (int change = 0; change < 3; ++change) text[random() % text.size()] = alphabet[random() % alphabet.size()];
    EXPECT_NO_THROW(outcome(text.substr(0, text.size() - random() % 8)));
  }
}

}  // namespace
}  // namespace tenure::plan
