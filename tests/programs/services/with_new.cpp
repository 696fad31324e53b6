// Leaks with `new` until it is killed, and frees as much again.
#include <unistd.h>

#include <vector>

int main() {
  static std::vector<std::vector<char>> kept;
  for (int round = 0; round < 1000; ++round, usleep(50000)) {
    const std::vector<char> passing(1 << 19, 1);
    kept.emplace_back(passing);  // kept
  }
}
