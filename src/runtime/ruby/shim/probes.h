/* CRuby's traditional USDT probes, in addition to those of <transect/probes.h>. */
#pragma once

#define TRANSECT_PROVIDER ruby
#include <transect/probes.h>

TRANSECT_DEFINE_(method__entry);
TRANSECT_DEFINE_(method__return);
TRANSECT_DEFINE_(cmethod__entry);
TRANSECT_DEFINE_(cmethod__return);
TRANSECT_DEFINE_(object__create);
TRANSECT_DEFINE_(gc__mark__begin);
TRANSECT_DEFINE_(gc__mark__end);
TRANSECT_DEFINE_(gc__sweep__begin);
TRANSECT_DEFINE_(gc__sweep__end);

#define RUBY_PROBE(probe)                                                                          \
	do {                                                                                       \
		if (TRANSECT_ENABLED_(probe))                                                      \
			STAP_PROBE(ruby, probe);                                                   \
	} while (0)
