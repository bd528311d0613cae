/* cmocka, after the headers that it needs. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

/* cmocka has a fail() too. */
#include "base/error.h"
#undef fail
#include <cmocka.h>

#include "skip.h"

#define TEST(name) static void name(__attribute__((unused)) void **state)
