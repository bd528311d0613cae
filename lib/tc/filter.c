#include "tc/filter.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include <filter.skel.h>

#include "base/text.h"

enum {
    MOST_MAPS = 32
};

static int keep(int fd)
{
    return fcntl(fd, F_DUPFD_CLOEXEC, 3);
}

static struct bpf_program *choose_program(const struct filter_bpf *skeleton,
                                          const struct net_table *table,
                                          const struct link_config *link)
{
    if (!link->gateway)
        return skeleton->progs.egressctl;
    return table->prefixes.count > 0 || link->audit ? skeleton->progs.egressctl_gate
                                                    : skeleton->progs.egressctl_bare;
}

static int load_skeleton(struct filter_bpf *skeleton, const struct net_table *table, size_t rules,
                         const struct link_config *link, struct error *error)
{
    PROGRAM_FIT(skeleton, table);
    skeleton->rodata->link = *link;
    struct bpf_program *each;
    bpf_object__for_each_program(each, skeleton->obj)
        bpf_program__set_autoload(each, each == choose_program(skeleton, table, link));
    bpf_program__set_autoload(skeleton->progs.egressctl_xdp, link->xdp);
    if (bpf_map__set_max_entries(skeleton->maps.counters, REASON_COUNT + (uint32_t)rules) < 0 ||
        bpf_map__set_autocreate(skeleton->maps.admitted, !link->gateway) < 0 ||
        bpf_map__set_autocreate(skeleton->maps.flows, !link->gateway) < 0 ||
        bpf_map__set_max_entries(skeleton->maps.admitted, link->names ? MOST_ADMITTED : 1) < 0 ||
        bpf_map__set_max_entries(skeleton->maps.flows, link->names ? MOST_FLOWS : 1) < 0)
        return fail_errno(error, "cannot size the TC program");
    return program_load(skeleton->obj, table, "the TC program", error);
}

int tc_filter_load(struct tc_filter *filter, const struct net_rules *rules,
                   const struct ip_list *own, const struct link_config *link, struct error *error)
{
    *filter = FILTER_NONE;
    programs_prepare();
    struct filter_bpf *skeleton = filter_bpf__open();
    if (skeleton == NULL)
        return fail_errno(error, "cannot open the TC program");
    struct net_table table;
    net_table_build(&table, rules, own);
    int result = load_skeleton(skeleton, &table, rules->count, link, error);
    const struct bpf_program *program = choose_program(skeleton, &table, link);
    if (result == 0 &&
        ((filter->program = keep(bpf_program__fd(program))) < 0 ||
         (filter->counters = keep(bpf_map__fd(skeleton->maps.counters))) < 0 ||
         (filter->reports = keep(bpf_map__fd(skeleton->maps.reports))) < 0 ||
         (link->xdp && (filter->xdp = keep(bpf_program__fd(skeleton->progs.egressctl_xdp))) < 0) ||
         (link->names && ((filter->admitted = keep(bpf_map__fd(skeleton->maps.admitted))) < 0 ||
                          (filter->flows = keep(bpf_map__fd(skeleton->maps.flows))) < 0))))
        result = fail_errno(error, "cannot keep the TC program");
    net_table_free(&table);
    filter_bpf__destroy(skeleton);
    return result;
}

int tc_filter_reopen(struct tc_filter *filter, int program, struct error *error)
{
    const struct {
        const char *name;
        int *fd;
    } wanted[] = {
        {"counters", &filter->counters}, {"reports", &filter->reports},
        {"admitted", &filter->admitted}, {"flows", &filter->flows},
        {"labels", &filter->labels},
    };
    *filter = FILTER_NONE;
    filter->program = program;
    uint32_t ids[MOST_MAPS] = {0};
    struct bpf_prog_info info = {.nr_map_ids = MOST_MAPS, .map_ids = (uintptr_t)ids};
    if (bpf_obj_get_info_by_fd(program, &info, &(uint32_t){sizeof(info)}) < 0)
        return fail_errno(error, "cannot examine the TC program");

    for (uint32_t i = 0; i < info.nr_map_ids && i < MOST_MAPS; i++) {
        AUTO_CLOSE int map = bpf_map_get_fd_by_id(ids[i]);
        struct bpf_map_info about = {0};
        if (map < 0 || bpf_obj_get_info_by_fd(map, &about, &(uint32_t){sizeof(about)}) < 0)
            return fail_errno(error, "cannot examine the TC program's maps");
        for (size_t j = 0; j < COUNT_OF(wanted); j++) {
            if (str_equal(about.name, wanted[j].name))
                *wanted[j].fd = fd_take(&map);
        }
    }
    return 0;
}

void tc_filter_close(struct tc_filter *filter)
{
    int *fds[] = {&filter->program, &filter->counters, &filter->reports, &filter->admitted,
                  &filter->flows,   &filter->labels,   &filter->xdp};
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        cleanup_close(fds[i]);
    *filter = FILTER_NONE;
}

int tc_filter_label(struct tc_filter *filter, const char *note, const struct net_rules *rules,
                    struct error *error)
{
    const size_t count = rules->count + 1;
    AUTO_FREE struct label *labels = mem_alloc(count * sizeof(*labels));
    for (size_t i = 0; i < count; i++)
        snprintf(labels[i].text, sizeof(labels[i].text), "%s", i ? rules->items[i - 1].text : note);
    filter->labels = bpf_map_create(BPF_MAP_TYPE_ARRAY, "labels", sizeof(uint32_t), sizeof(*labels),
                                    (uint32_t)count, NULL);
    if (filter->labels < 0 || array_fill(filter->labels, labels, count) < 0 ||
        bpf_prog_bind_map(filter->program, filter->labels, NULL) < 0)
        return fail_errno(error, "cannot store the rules with the TC program");
    return 0;
}

bool tc_filter_read_label(const struct tc_filter *filter, uint32_t index, struct label *label)
{
    bool found = bpf_map_lookup_elem(filter->labels, &index, label) == 0;
    label->text[found ? sizeof(label->text) - 1 : 0] = '\0';
    return found;
}

struct table_counter tc_filter_count(const struct tc_filter *filter, uint32_t index)
{
    struct table_counter sum = {0};
    const int processors = libbpf_num_possible_cpus();
    if (processors <= 0)
        return sum;
    AUTO_FREE struct table_counter *each = mem_alloc((size_t)processors * sizeof(*each));
    bpf_map_lookup_elem(filter->counters, &index, each);
    for (int i = 0; i < processors; i++) {
        sum.packets += each[i].packets;
        sum.bytes += each[i].bytes;
    }
    return sum;
}
