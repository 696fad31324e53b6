// What a set of models adds to each snapshot.
#pragma once

#include "residency/model_set.hpp"

namespace tenure::residency {

void contribute(const ModelSet& set, Time now, record::Snapshot& snapshot);

// Of one model, or of all.
tenure_model_stats stats_of(const ModelSet& set, const Model* model, Space space);

}  // namespace tenure::residency
