#include "ns/repository.h"

#include "base/text.h"
#include "policy/places.h"

int repository_make_read_only(struct grants *grants, struct policy *policy, struct error *error)
{
    if (places_git(policy, error) < 0)
        return -1;
    const char *repository = policy->places.git_common_dir;
    vec_each (grant, &grants->list) {
        if (repository && grant->rule && rule_is_built_in(grant->rule) &&
            str_equal(grant->path, repository))
            grant->access &= ~(unsigned)ACCESS_WRITE;
    }
    return 0;
}
