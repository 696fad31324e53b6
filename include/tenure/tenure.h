/* The whole C ABI of tenure. core.h states the conventions that every part follows. */
#ifndef TENURE_TENURE_H
#define TENURE_TENURE_H

#include "tenure/adapters.h"
#include "tenure/buffer.h"
#include "tenure/core.h"
#include "tenure/models.h"
#include "tenure/plan.h"
#include "tenure/pool.h"

#endif
