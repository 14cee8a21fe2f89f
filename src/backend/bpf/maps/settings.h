/* What this kernel offers the BPF programs, and how they are set up for a capture. */
#pragma once

#include "abi/sampler.h"
#include "backend/config.h"

/* Fails, with the remedy, if this user or this kernel cannot run the programs. */
bool bpf_check_support(GError **error);

struct sampler_settings bpf_loader_settings(const struct backend_config *config);

/* The domain of errors which say that BPF cannot be used at all. */
#define BPF_UNUSABLE g_quark_from_static_string("probes-unusable")
