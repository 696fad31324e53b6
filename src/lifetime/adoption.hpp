#pragma once

namespace tenure::lifetime {

// Take and drop the locks of the set of adopted pointers, around fork.
void freeze_adoptions();
void thaw_adoptions();

}  // namespace tenure::lifetime
