/* OTLP over HTTP, through libcurl. */
#pragma once

#include "base/text.h"
#include "otel/settings.h"

/*
 * Sends a request in JSON. What the protocol calls transient is tried again, within the collector's
 * time limit, and `will_retry` hears of it. No error shows more of the URL than its host and port.
 */
MUST_CHECK int otlp_post(const struct collector *collector, const struct text *request,
                         void (*will_retry)(const struct error *why), struct error *error);
