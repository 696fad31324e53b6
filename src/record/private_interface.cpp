#include "record/private_interface.hpp"

namespace tenure::record {

constinit const char* const kPrivateInterface = TENURE_PRIVATE_INTERFACE;

}  // namespace tenure::record
