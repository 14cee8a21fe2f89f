/* The BPF backend: stacks are walked in the kernel, and no thread is ever stopped. */
#pragma once

#include "backend/backend.h"

/* An error in the domain BPF_UNUSABLE (load/settings.h) says that another backend may yet work. */
backend_opener bpf_backend_open;
