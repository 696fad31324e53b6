// Past events that every later snapshot shows. Repeats are merged, and the log is bounded.
#pragma once

#include "lifetime/types.hpp"

namespace tenure::lifetime {

void record_refusal(const Report& report);
void record_leak(const Entry& object);
void record_failed_destructor(std::string_view type, StackId site, std::string_view cause);

void add_logged_incidents(record::Snapshot& snapshot);

record::Incident incident_about(const char* kind, const Entry& subject);

void freeze_incidents();
void thaw_incidents(bool in_child);

}  // namespace tenure::lifetime
