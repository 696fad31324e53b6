#pragma once

#include "report/detectors/detectors.hpp"

namespace tenure::report {

// The live objects of one model.
struct ModelCopies {
  SiteGroup members;
  uint64_t count = 0;
  uint64_t bytes = 0;
};

// Each model that is alive, however many copies it has. It leaves out those that are in a finding.
std::vector<ModelCopies> live_models(const Analysis& analysis);

// The tensors that may be models' weights, where the engine knows no model. Only their contents can tell.
SiteGroup possible_weights(const Analysis& analysis);

}  // namespace tenure::report
