// Decides which frames the user wrote, by where their code came from. docs/contributing/verdicts.md has the rules.
#pragma once

#include <span>

#include "record/reader.hpp"
#include "report/code/installed.hpp"

namespace tenure::report {

// Weakest first.
enum class Claim {
  kNone,
  kPossible,  // nothing speaks for or against it
  kEvident,
  kNamed,  // by --own
};

// "com.acme" of "com.acme.search.Ranker.rank".
std::string_view root_of(const Frame& frame);

class Authorship {
 public:
  Authorship(const record::ProcessRecording& recording, std::span<const std::string> patterns, Installed& installed);

  // What is merely possible counts only where nothing in its language is evident. A native frame may have its names.
  Claim claim_to(const Frame& frame) const;
  // Whether it may have one, once it has names.
  bool is_worth_naming(const Frame& native) const;
  bool has_patterns() const { return !patterns_.empty(); }

 private:
  Claim weigh(const Frame& frame) const;
  Claim weigh_java(const Frame& frame) const;
  Claim weigh_python(const Frame& frame) const;
  Claim weigh_csharp(const Frame& frame) const;
  bool is_named(const Frame& frame) const;

  std::span<const std::string> patterns_;
  Installed& installed_;
  const Frame* main_class_ = nullptr;
  std::set<std::string, std::less<>> own_java_roots_;
  std::set<Language> with_evident_code_;
};

}  // namespace tenure::report
