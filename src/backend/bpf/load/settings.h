/* Checks the kernel's support for the BPF programs, and derives their read-only settings. */
#pragma once

#include "abi/sampler.h"
#include "backend/config.h"

/* Fails, with the remedy, if this user or this kernel cannot run the programs. */
bool bpf_check_support(GError **error);

struct sampler_settings bpf_loader_settings(const struct backend_config *config);

/* The domain of errors which say that BPF cannot be used at all. */
#define BPF_UNUSABLE g_quark_from_static_string("bpf-unusable")
