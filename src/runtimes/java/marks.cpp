#include "runtimes/marks.hpp"

namespace tenure::runtimes::java {

Marks marks() {
  using enum Text;
  static constexpr Mark kMarks[] = {
      {kModule, "libjvm.so", Author::kRuntime},
      {kModule, "libjava.so"},
      {kModule, "libjli*"},
      {kJavaFunction, "java.*"},
      {kJavaFunction, "javax.*"},
      {kJavaFunction, "jdk.*"},
      {kJavaFunction, "sun.*"},
      {kJavaFunction, "com.sun.*"},
      {kJavaFunction, "kotlin.*"},
      {kJavaFunction, "scala.*"},
      {kJavaFunction, "ai.djl.*"},
  };
  return kMarks;
}

}  // namespace tenure::runtimes::java
