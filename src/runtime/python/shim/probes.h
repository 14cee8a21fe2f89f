/* CPython's traditional static probes, which are also those of our own header. */
#pragma once

#define TRANSECT_PROVIDER python
#include <transect/probes.h>
