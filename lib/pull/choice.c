#include "pull/choice.h"

#include <stdlib.h>

#include "image/manifest.h"
#include "pull/document.h"

#define DOCKER_MANIFEST "application/vnd.docker.distribution.manifest.v2+json"
#define OCI_MANIFEST "application/vnd.oci.image.manifest.v1+json"

enum {
    MANIFESTS_MOST = 16,
    LAYERS_MOST = 1024
};

struct search {
    struct repository *repository;
    struct choice *choice;
    unsigned asked;
    /* The platforms that were passed over. */
    struct text others;
};

enum fit {
    FIT_NONE,
    /* It says nothing, as a signature may; or it needs a newer processor than some have. */
    FIT_PERHAPS,
    FIT_EXACT,
};

static enum fit fit_of(const json_object *platform)
{
    const char *system = document_string(platform, "os");
    const char *architecture = document_string(platform, "architecture");
    const char *variant = document_string(platform, "variant");
    if ((*system && !str_equal(system, "linux")) ||
        (*architecture && !str_equal(architecture, IMAGE_ARCHITECTURE)))
        return FIT_NONE;
    return *architecture && (!*variant || str_list_has("v1,v8", ',', variant)) ? FIT_EXACT
                                                                               : FIT_PERHAPS;
}

static void pass_over(struct search *search, const json_object *platform)
{
    if (search->others.length < 200)
        text_addf(&search->others, " %.20s/%.20s", document_string(platform, "os"),
                  document_string(platform, "architecture"));
}

static int read_descriptor(const json_object *object, struct descriptor *descriptor,
                           struct error *error)
{
    const char *digest = document_string(object, "digest");
    const json_object *size = document_member(object, "size", json_type_int);
    if (!digest_parse(digest, &descriptor->digest))
        return fail(error, "'%.200s' is not a SHA-256 digest", digest);
    if (size == NULL || json_object_get_int64(size) < 0)
        return fail(error, "%s has no size", digest);
    descriptor->size = (uint64_t)json_object_get_int64(size);
    return 0;
}

static int list_layers(const json_object *layers, struct choice *choice, struct error *error)
{
    if (document_length(layers) > LAYERS_MOST)
        return fail(error, "the image has more than %d layers", LAYERS_MOST);
    for (size_t i = 0; i < document_length(layers); i++) {
        struct descriptor layer;
        if (read_descriptor(json_object_array_get_idx(layers, i), &layer, error) < 0)
            return -1;
        bool is_repeat = false;
        vec_each (earlier, &choice->layers)
            is_repeat |= str_equal(earlier->digest.hex, layer.digest.hex);
        if (!is_repeat)
            vec_push(&choice->layers, layer);
    }
    return 0;
}

/* These give 1 once the image has been chosen, 0 if it is not here, or -1. */
static int search_version(struct search *search, const char *version, struct error *error);

static int search_manifest(struct search *search, const json_object *manifest,
                           const struct text *bytes, struct error *error)
{
    struct choice *choice = search->choice;
    struct descriptor named;
    if (read_descriptor(document_member(manifest, "config", json_type_object), &named, error) < 0)
        return -1;
    AUTO_FREE char *path = str_format("blobs/" DIGEST_PREFIX "%s", named.digest.hex);
    text_truncate(&choice->config, 0);
    if (search->repository->get(search->repository, path, &named.digest, &choice->config, error) <
        0)
        return -1;
    AUTO_DOCUMENT json_object *config = json_tokener_parse(text_string(&choice->config));
    /* Signatures and other artifacts have no file system. */
    if (document_member(config, "rootfs", json_type_object) == NULL)
        return 0;
    if (fit_of(config) == FIT_NONE) {
        pass_over(search, config);
        return 0;
    }
    text_add_n(&choice->manifest, bytes->data, bytes->length);
    const bool is_docker = str_equal(document_string(manifest, "mediaType"), DOCKER_MANIFEST);
    choice->manifest_type = is_docker ? DOCKER_MANIFEST : OCI_MANIFEST;
    const json_object *layers = document_member(manifest, "layers", json_type_array);
    return list_layers(layers, choice, error) < 0 ? -1 : 1;
}

static int search_index(struct search *search, const json_object *manifests, enum fit wanted,
                        struct error *error)
{
    for (size_t i = 0; i < document_length(manifests); i++) {
        const json_object *entry = json_object_array_get_idx(manifests, i);
        const json_object *platform = document_member(entry, "platform", json_type_object);
        struct descriptor named;
        if (fit_of(platform) == FIT_NONE && wanted == FIT_EXACT)
            pass_over(search, platform);
        if (fit_of(platform) != wanted)
            continue;
        const int found = read_descriptor(entry, &named, error) < 0
                              ? -1
                              : search_version(search, document_string(entry, "digest"), error);
        if (found != 0)
            return found;
    }
    return 0;
}

static int search_version(struct search *search, const char *version, struct error *error)
{
    if (++search->asked > MANIFESTS_MOST)
        return fail(error, "the image is not among its first %d manifests", MANIFESTS_MOST);
    struct digest digest = {0};
    digest_parse(version, &digest);
    AUTO_FREE char *path = str_format("manifests/%s", version);
    AUTO_TEXT struct text bytes = {0};
    if (search->repository->get(search->repository, path, &digest, &bytes, error) < 0)
        return -1;
    AUTO_DOCUMENT json_object *document = json_tokener_parse(text_string(&bytes));
    const json_object *manifests = document_member(document, "manifests", json_type_array);
    if (document_member(document, "config", json_type_object) != NULL)
        return search_manifest(search, document, &bytes, error);
    if (document_member(document, "fsLayers", json_type_array) != NULL)
        return fail(error, "its manifest has the withdrawn schema 1; push the image again");
    if (manifests == NULL)
        return fail(error, "the answer is not a manifest; if the registry's API is on another "
                           "host, name that host, or make it the location in registries.conf");
    const int found = search_index(search, manifests, FIT_EXACT, error);
    return found != 0 ? found : search_index(search, manifests, FIT_PERHAPS, error);
}

int choice_make(struct repository *repository, const char *version, struct choice *choice,
                struct error *error)
{
    struct search search = {repository, choice};
    const int found = search_version(&search, version, error);
    if (found == 0)
        error_set(error, "it has no image for linux/" IMAGE_ARCHITECTURE "%s%s",
                  search.others.length ? ", only for" : "", text_string(&search.others));
    text_free(&search.others);
    return found > 0 ? 0 : -1;
}

void choice_free(struct choice *choice)
{
    text_free(&choice->manifest);
    text_free(&choice->config);
    free(choice->layers.items);
}
