/* Names the functions that Jinja compiles a template to, which have the template as their file. */
#pragma once

#include "recording/frame/frame.h"

/* See language.correct_frame. */
char *python_correct_frame(struct frame *frame);
