#include "image/manifest.h"

#include <json.h>
#include <stdlib.h>
#include <string.h>

#include "base/path.h"

enum {
    /* Indexes may name each other many times over. */
    DOCUMENTS_MOST = 256,
    LAYERS_MOST = 1024,
};

struct search {
    struct documents *documents;
    unsigned loaded;
    /* The image for this platform, and the digest of its configuration. */
    json_object *manifest;
    json_object *config;
    struct digest identity;
    /* The platforms that were passed over. */
    struct text others;
};

static void release(json_object **object)
{
    json_object_put(*object);
}
#define AUTO_JSON __attribute__((cleanup(release)))

static json_object *member(const json_object *object, const char *key, json_type type)
{
    json_object *value = NULL;
    json_object_object_get_ex(object, key, &value);
    return json_object_is_type(value, type) ? value : NULL;
}

/* "" for anything but a string without a NUL. */
static const char *as_string(json_object *value)
{
    if (!json_object_is_type(value, json_type_string))
        return "";
    const char *string = json_object_get_string(value);
    return strlen(string) == (size_t)json_object_get_string_len(value) ? string : "";
}

static const char *string_member(const json_object *object, const char *key)
{
    return as_string(member(object, key, json_type_string));
}

static size_t length_of(const json_object *array)
{
    return json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
}

struct digest digest_in_path(const char *path)
{
    struct digest digest = {0};
    const char *name = path_base(path);
    name = str_after(name, DIGEST_PREFIX) ? name + strlen(DIGEST_PREFIX) : name;
    if (digest_starts(name))
        memcpy(digest.hex, name, DIGEST_DIGITS);
    return digest;
}

/* Gives 1, 0 if there is no such document, or -1. */
static int load(struct search *search, const char *path, json_object **object, struct error *error)
{
    if (++search->loaded > DOCUMENTS_MOST)
        return fail(error, "the image has more than %d manifests", DOCUMENTS_MOST);
    AUTO_TEXT struct text text = {0};
    const int found = search->documents->read(search->documents, path, &text, error);
    if (found <= 0)
        return found;
    const struct digest expected = digest_in_path(path);
    const struct digest actual = digest_of(text_string(&text), text.length);
    if (digest_check(&expected, &actual, error) < 0)
        return fail_prefix(error, "%s", path);
    enum json_tokener_error why;
    *object = json_tokener_parse_verbose(text_string(&text), &why);
    if (*object == NULL)
        return fail(error, "%s: bad JSON: %s", path, json_tokener_error_desc(why));
    return 1;
}

/* The path of the blob that a descriptor names. The caller frees it. */
static char *blob_path(const json_object *descriptor, struct error *error)
{
    struct digest digest;
    const char *text = string_member(descriptor, "digest");
    if (digest_parse(text, &digest))
        return str_format("blobs/sha256/%s", digest.hex);
    error_set(error, "'%.200s' is not a SHA-256 digest", text);
    return NULL;
}

/* Both a platform and a configuration have these members. Saying nothing is a match. */
static bool is_for_here(struct search *search, const json_object *platform)
{
    const char *system = string_member(platform, "os");
    const char *architecture = string_member(platform, "architecture");
    if ((!*system || str_equal(system, "linux")) &&
        (!*architecture || str_equal(architecture, IMAGE_ARCHITECTURE)))
        return true;
    if (search->others.length < 200)
        text_addf(&search->others, " %.20s/%.20s", system, architecture);
    return false;
}

static int consider(struct search *search, json_object *manifest, const char *config_path,
                    struct error *error)
{
    AUTO_JSON json_object *config = NULL;
    const int found = load(search, config_path, &config, error);
    if (found <= 0)
        return found < 0 ? -1 : fail(error, "the configuration %.200s is missing", config_path);
    /* Signatures and other artifacts have no file system. */
    if (member(config, "rootfs", json_type_object) == NULL || !is_for_here(search, config))
        return 0;
    const struct digest identity = digest_in_path(config_path);
    if (search->manifest == NULL) {
        search->manifest = json_object_get(manifest);
        search->config = json_object_get(config);
        search->identity = identity;
    } else if (!str_equal(identity.hex, search->identity.hex)) {
        return fail(error, "it holds more than one image; save only the one that you want");
    }
    return 0;
}

/* Within one image's own index the first match wins, as the specification says. */
static int search_index(struct search *search, const json_object *index, struct error *error)
{
    const json_object *manifests = member(index, "manifests", json_type_array);
    bool matched = false;
    for (size_t i = 0; i < length_of(manifests); i++) {
        const json_object *descriptor = json_object_array_get_idx(manifests, i);
        const json_object *platform = member(descriptor, "platform", json_type_object);
        const json_object *notes = member(descriptor, "annotations", json_type_object);
        const bool is_named = *string_member(notes, "org.opencontainers.image.ref.name") != '\0';
        if (!is_for_here(search, platform) || (matched && platform != NULL && !is_named))
            continue;
        AUTO_FREE char *path = blob_path(descriptor, error);
        AUTO_JSON json_object *document = NULL;
        const int found = path ? load(search, path, &document, error) : -1;
        if (found <= 0)
            return found < 0 ? -1 : fail(error, "the manifest %s is missing", path);
        const json_object *config = member(document, "config", json_type_object);
        AUTO_FREE char *config_path = config ? blob_path(config, error) : NULL;
        if (config ? config_path == NULL || consider(search, document, config_path, error) < 0
                   : search_index(search, document, error) < 0)
            return -1;
        matched = platform != NULL && search->manifest != NULL;
    }
    return 0;
}

static int search_image(struct search *search, struct error *error)
{
    AUTO_JSON json_object *top = NULL;
    AUTO_JSON json_object *index = NULL;
    int found = load(search, "index.json", &index, error);
    if (found < 0)
        return -1;
    if (length_of(member(index, "manifests", json_type_array)) > 0)
        return search_index(search, index, error);
    found = load(search, "manifest.json", &top, error);
    if (found <= 0)
        return found < 0 ? -1 : fail(error, "no index.json or manifest.json names an image");
    for (size_t i = 0; i < length_of(top); i++) {
        json_object *image = json_object_array_get_idx(top, i);
        if (consider(search, image, string_member(image, "Config"), error) < 0)
            return -1;
    }
    return 0;
}

static int list_layers(const struct search *search, struct manifest *manifest, struct error *error)
{
    const json_object *rootfs = member(search->config, "rootfs", json_type_object);
    const json_object *identities = member(rootfs, "diff_ids", json_type_array);
    const json_object *descriptors = member(search->manifest, "layers", json_type_array);
    const json_object *layers =
        descriptors ? descriptors : member(search->manifest, "Layers", json_type_array);
    if (length_of(layers) != length_of(identities))
        return fail(error, "the manifest has %zu layers, but the configuration has %zu",
                    length_of(layers), length_of(identities));
    if (length_of(layers) > LAYERS_MOST)
        return fail(error, "the image has more than %d layers", LAYERS_MOST);
    for (size_t i = 0; i < length_of(layers); i++) {
        struct manifest_layer layer = {0};
        if (!digest_parse(as_string(json_object_array_get_idx(identities, i)), &layer.uncompressed))
            return fail(error, "layer %zu has no SHA-256 digest in the configuration", i + 1);
        json_object *item = json_object_array_get_idx(layers, i);
        layer.path = descriptors ? blob_path(item, error) : str_copy(as_string(item));
        if (layer.path == NULL)
            return fail_prefix(error, "layer %zu", i + 1);
        if (descriptors != NULL)
            layer.stored = digest_in_path(layer.path);
        vec_push(&manifest->layers, layer);
    }
    return 0;
}

static void add_record(struct text *settings, const char *key, const char *value)
{
    if (*value == '\0')
        return;
    text_addf(settings, "%s=%s", key, value);
    text_add_n(settings, "", 1);
}

static void list_settings(const json_object *config, struct text *settings)
{
    const json_object *runtime = member(config, "config", json_type_object);
    const json_object *variables = member(runtime, "Env", json_type_array);
    for (size_t i = 0; i < length_of(variables); i++) {
        const char *variable = as_string(json_object_array_get_idx(variables, i));
        if (*variable != '=' && strchr(variable, '=') != NULL)
            add_record(settings, "env", variable);
    }
    add_record(settings, "workdir", string_member(runtime, "WorkingDir"));
    add_record(settings, "user", string_member(runtime, "User"));
}

bool describes_image(struct documents *documents)
{
    struct error ignored;
    AUTO_TEXT struct text text = {0};
    return documents->read(documents, "oci-layout", &text, &ignored) > 0 ||
           (documents->read(documents, "manifest.json", &text, &ignored) > 0 &&
            strstr(text_string(&text), "\"Layers\"") != NULL);
}

int manifest_load(struct documents *documents, struct manifest *manifest, struct error *error)
{
    struct search search = {.documents = documents};
    int result = search_image(&search, error);
    if (result == 0 && search.manifest == NULL)
        result = fail(error, "it has no image for linux/" IMAGE_ARCHITECTURE "%s%s",
                      search.others.length ? ", only for" : "", text_string(&search.others));
    if (result == 0)
        result = list_layers(&search, manifest, error);
    if (result == 0)
        list_settings(search.config, &manifest->settings);
    json_object_put(search.manifest);
    json_object_put(search.config);
    text_free(&search.others);
    return result;
}

void manifest_free(struct manifest *manifest)
{
    vec_each (layer, &manifest->layers)
        free(layer->path);
    free(manifest->layers.items);
    text_free(&manifest->settings);
}
