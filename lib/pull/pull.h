/* Copies an image from the first endpoint that has it whole into an OCI layout. */
#pragma once

#include <stdint.h>

#include "pull/endpoint.h"

struct pull_options {
    bool plain_http;
    bool show_progress;
    /* The most that the layers may add up to, as they are sent. */
    uint64_t size;
};

/* `directory` has an empty directory for the blobs, but for any spare ones, which are used up. */
MUST_CHECK int pull_image(const endpoint_list *endpoints, const struct pull_options *options,
                          int directory, struct error *error);
