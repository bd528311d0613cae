/* The kinds of value that keys take. Each is a value_check for the tables in keys/. */
#pragma once

#include <stddef.h>

#include "policy/keys.h"

/* A path or glob, with "-" in front if it may be missing. */
value_check check_path;
value_check check_required_path;
/* Anything without white space. */
value_check check_word;
value_check check_choice;
value_check check_switch;
value_check check_number;
value_check check_size;
value_check check_duration;
value_check check_thousandths;
/* NAME, where "*" stands for any characters. */
value_check check_variable_pattern;
/* NAME=VALUE. */
value_check check_assignment;
/* A system call's name, or @GROUP. Whether there is such a call is for scwrap to say. */
value_check check_syscall;

/* Removes a pair of quotes around the whole value, in place. */
void value_unquote(char *value);
