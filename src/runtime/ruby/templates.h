/* Names the methods that templates are compiled to, whose own names differ in each process. */
#pragma once

#include "recording/frame/frame.h"

/* See language.correct_frame. */
char *ruby_correct_frame(struct frame *frame);
