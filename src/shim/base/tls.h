/* The model of the shim's thread-local storage. */
#pragma once

/* In glibc, any other model may call malloc. musl never does, and its dlopen rejects this one. */
#ifndef SHIM_TLS_MODEL
#define SHIM_TLS_MODEL "initial-exec"
#endif
