/* CPython's traditional USDT probes, which are also those of <transect/probes.h>. */
#pragma once

#define TRANSECT_PROVIDER python
#include <transect/probes.h>
