// Lets runtimes collect garbage before a refusal, but not so often that they do nothing else.
#pragma once

#include <mutex>

#include "base/units.hpp"
#include "lifetime/shortage.hpp"

namespace tenure::lifetime {

void add_pressure_callback(tenure_pressure_callback callback, void* context);
void remove_pressure_callback(tenure_pressure_callback callback, void* context);
void set_pressure_window(Duration window);

// True if the callbacks ran, here or on another thread, so that another attempt is worth making.
bool signal_pressure(const Shortage& shortage);
// That attempt failed too, with `room` left in the budget that refused. Unless the program has set a window, only this
// makes the callbacks rest.
void note_unrelieved(const Shortage& shortage, uint64_t room);

void freeze_pressure();
void thaw_pressure(bool in_child);

}  // namespace tenure::lifetime
