// Which items of a part are live together. Built once, and read by every searching thread.
#pragma once

#include "plan/part.hpp"

namespace tenure::plan {

struct Overlaps {
  struct Neighbour {
    uint32_t item;
    Bytes above;  // if the neighbour is the upper of the two, its offset is at least this much greater
    Bytes below;  // likewise if it is the lower
  };
  struct Member {
    uint32_t item;
    Bytes begin;
    Bytes end;
    Bytes weight;
  };

  // Whether the tables are small enough for an exact search to be of use.
  static bool affordable(const Part& part);

  explicit Overlaps(const Part& part);

  std::vector<std::vector<Neighbour>> neighbours;  // of each item
  std::vector<std::vector<Member>> members;        // of each section
  std::vector<Bytes> peak_load;                    // of each item: the load of its fullest section
};

}  // namespace tenure::plan
