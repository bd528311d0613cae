#include "changes/tree.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "base/walk.h"
#include "changes/protected.h"
#include "layer/name.h"
#include "layer/reader.h"

/* Holes cost no disk, but they do cost time wherever a file is compared or archived. */
#define APPARENT_BYTES_MOST (UINT64_C(1) << 40)

enum {
    MEMORY_MOST = 512 << 20,
    STRAY_NAME_MOST = 300,
    DISK_BLOCK = 4096,
};

struct parse {
    struct change_tree *tree;
    const struct change_limits *limits;
    struct reader tar;
    /* What has been used so far. */
    uint64_t entries;
    uint64_t disk;
    uint64_t apparent;
    uint64_t memory;
};

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct change *)a)->name, ((const struct change *)b)->name);
}

struct change *change_find(const struct change *parent, const char *name)
{
    struct change **found =
        tfind(&(struct change){.name = (char *)name}, &parent->children, by_name);
    return found ? *found : NULL;
}

struct change *change_child(struct change *parent, const char *name, bool *added)
{
    struct change *child = change_find(parent, name);
    *added = child == NULL;
    if (child == NULL) {
        child = mem_alloc(sizeof(*child));
        child->name = str_copy(name);
        if (tsearch(child, &parent->children, by_name) == NULL)
            out_of_memory();
    }
    return child;
}

static void *duplicate(const void *bytes, size_t size)
{
    return bytes ? memcpy(mem_alloc(size + 1), bytes, size) : NULL;
}

void change_own_content(struct change_tree *tree, struct change *change, const struct text *bytes)
{
    const struct content *shared = change->content;
    struct content *own = change->content = mem_alloc(sizeof(*own));
    vec_push(&tree->contents, own);
    *own = (struct content){shared->mode, shared->modified, bytes ? bytes->length : shared->size,
                            shared->target ? str_copy(shared->target) : NULL};
    if (bytes != NULL) {
        own->bytes = duplicate(text_string(bytes), bytes->length);
    } else {
        own->piece_count = shared->piece_count;
        own->pieces = duplicate(shared->pieces, shared->piece_count * sizeof(*own->pieces));
    }
}

mode_t change_type(const struct change *change)
{
    if (change->content != NULL)
        return change->content->mode & S_IFMT;
    if (change->dangling)
        return S_IFREG;
    return change->whiteout && !change->opaque && change->children == NULL ? 0 : S_IFDIR;
}

static int check_limits(const struct parse *parse, struct error *error)
{
    if (parse->entries > parse->limits->entries)
        return fail(error, "it has more than %" PRIu64 " entries; see --max-entries",
                    parse->limits->entries);
    if (parse->disk > parse->limits->bytes)
        return fail(error, "its files take more than %" PRIu64 " bytes; see --max-size",
                    parse->limits->bytes);
    if (parse->apparent > APPARENT_BYTES_MOST)
        return fail(error, "its files are larger than 1 TiB, holes included");
    if (parse->memory > MEMORY_MOST)
        return fail(error, "its names, links and maps of holes take too much memory");
    return 0;
}

/* Cuts `path` up. Without `create`, gives NULL if it is not there. */
static struct change *look_up(struct parse *parse, char *path, bool create)
{
    struct change *at = &parse->tree->root;
    bool added = false;
    for (char *name; at != NULL && path != NULL && *(name = strsep(&path, "/")) != '\0';) {
        at = create ? change_child(at, name, &added) : change_find(at, name);
        if (added) {
            parse->entries += path != NULL;
            parse->memory += sizeof(*at) + strlen(name);
            parse->disk += path != NULL ? DISK_BLOCK : 0;
        }
    }
    return at;
}

static int map_data(struct parse *parse, struct content *content, struct error *error)
{
    /* However a file is spread out, its data lies in one stretch after its headers. */
    uint64_t source = (uint64_t)archive_filter_bytes(parse->tar.archive, 0);
    size_t capacity = 0;
    const void *bytes;
    uint64_t offset;
    ssize_t length;
    while ((length = reader_data(&parse->tar, &bytes, &offset, error)) > 0) {
        struct piece *last = capacity > 0 ? &content->pieces[content->piece_count - 1] : NULL;
        if (last == NULL || last->offset + last->length != offset) {
            if (last == NULL || content->piece_count == capacity) {
                capacity = capacity * 2 + 1;
                content->pieces = mem_resize(content->pieces, capacity, sizeof(*last));
            }
            last = &content->pieces[content->piece_count++];
            *last = (struct piece){offset, source, 0};
            parse->memory += 2 * sizeof(*last);
            parse->disk += DISK_BLOCK;
        }
        last->length += (uint64_t)length;
        source += (uint64_t)length;
        parse->disk += (uint64_t)length;
        if (check_limits(parse, error) < 0)
            return -1;
    }
    return (int)length;
}

static int read_content(struct parse *parse, struct change *change, struct error *error)
{
    struct archive_entry *entry = parse->tar.entry;
    struct content *content = change->content = mem_alloc(sizeof(*content));
    vec_push(&parse->tree->contents, content);
    content->mode = archive_entry_mode(entry) & (S_IFMT | ALLPERMS);
    content->modified =
        (struct timespec){archive_entry_mtime(entry), archive_entry_mtime_nsec(entry)};
    parse->memory += sizeof(*content);
    if ((content->mode & S_IFMT) == 0)
        return fail(error, "an entry is of no known type");
    if (S_ISDIR(content->mode))
        parse->disk += DISK_BLOCK;
    if (S_ISLNK(content->mode)) {
        const char *target = archive_entry_symlink(entry);
        if (target == NULL || *target == '\0' || strlen(target) >= PATH_MAX)
            return fail(error, "a link's target is empty or too long");
        content->target = str_copy(target);
        parse->memory += strlen(target);
    }
    if (!S_ISREG(content->mode))
        return 0;
    content->size = (uint64_t)archive_entry_size(entry);
    parse->apparent += content->size;
    return check_limits(parse, error) < 0 ? -1 : map_data(parse, content, error);
}

static void read_hard_link(struct parse *parse, struct change *change, const char *raw_target)
{
    struct layer_name name;
    layer_name_parse(raw_target, &name);
    const bool usable = name.kind == NAME_PLAIN && judge_name(&name) == REFUSAL_NONE;
    const struct change *target = usable ? look_up(parse, name.path, false) : NULL;
    struct content *content = target ? target->content : NULL;
    change->content = content != NULL && !S_ISDIR(content->mode) ? content : NULL;
    change->dangling = change->content == NULL;
    if (change->dangling)
        return;
    content->is_linked = true;
    parse->apparent += content->size;
}

static int read_entry(struct parse *parse, struct error *error)
{
    struct archive_entry *entry = parse->tar.entry;
    const char *raw = archive_entry_pathname(entry);
    struct layer_name name;
    layer_name_parse(raw, &name);
    enum refusal refusal = judge_name(&name);
    if (refusal == REFUSAL_NONE && name.depth > DEEPEST_PATH)
        refusal = REFUSAL_NAME;
    parse->entries++;
    if (refusal != REFUSAL_NONE) {
        const size_t length = strnlen(raw, STRAY_NAME_MOST);
        vec_push(&parse->tree->strays, (struct stray){str_copy_n(raw, length), refusal});
        parse->memory += length;
        return 0;
    }

    struct change *change = look_up(parse, name.path, true);
    change->whiteout |= name.kind == NAME_WHITEOUT;
    change->opaque |= name.kind == NAME_OPAQUE;
    if (name.kind != NAME_PLAIN ||
        (change == &parse->tree->root && archive_entry_filetype(entry) != AE_IFDIR))
        return 0;
    change->dangling = false;
    if (archive_entry_hardlink(entry) == NULL)
        return read_content(parse, change, error);
    read_hard_link(parse, change, archive_entry_hardlink(entry));
    return 0;
}

int tree_read(struct change_tree *tree, struct stream *layer, const struct change_limits *limits,
              struct error *error)
{
    struct parse parse = {.tree = tree, .limits = limits};
    int more = reader_open(&parse.tar, READ_TAR, layer, error) < 0 ? -1 : 1;
    while (more > 0 && (more = reader_next(&parse.tar, error)) > 0) {
        if (read_entry(&parse, error) < 0 || check_limits(&parse, error) < 0)
            more = -1;
    }
    reader_close(&parse.tar);
    return more < 0 ? fail_prefix(error, "cannot read the layer") : 0;
}

static void free_change(void *item)
{
    struct change *change = item;
    tdestroy(change->children, free_change);
    vec_each (removal, &change->removals)
        free(removal->path);
    free(change->removals.items);
    free(change->name);
    free(change);
}

void tree_free(struct change_tree *tree)
{
    tdestroy(tree->root.children, free_change);
    vec_each (stray, &tree->strays)
        free(stray->name);
    vec_each (content, &tree->contents) {
        free((*content)->target);
        free((*content)->pieces);
        free((*content)->bytes);
        free((*content)->archived);
        free(*content);
    }
    vec_each (amendment, &tree->amendments)
        amendment_free(*amendment);
    free(tree->amendments.items);
    free(tree->strays.items);
    free(tree->contents.items);
}

static void collect(const void *item, VISIT visit, void *list)
{
    if ((visit == postorder || visit == leaf) && !(*(struct change *const *)item)->left_out)
        vec_push((struct change_list *)list, *(struct change *const *)item);
}

struct change_list change_children(const struct change *change)
{
    struct change_list list = {0};
    twalk_r(change->children, collect, &list);
    return list;
}

void change_list_free(struct change_list *list)
{
    free(list->items);
}

static int walk(const struct change *directory, struct text *path, change_visitor *visit,
                void *context, struct error *error)
{
    AUTO_CHANGES struct change_list children = change_children(directory);
    const size_t length = path->length;
    vec_each (child, &children) {
        text_addf(path, "%s%s", length ? "/" : "", (*child)->name);
        if (visit(context, *child, path->data, error) < 0 ||
            ((*child)->refusal == REFUSAL_NONE && walk(*child, path, visit, context, error) < 0))
            return -1;
        text_truncate(path, length);
    }
    return 0;
}

int tree_walk(struct change_tree *tree, change_visitor *visit, void *context, struct error *error)
{
    AUTO_TEXT struct text path = {0};
    return walk(&tree->root, &path, visit, context, error);
}
