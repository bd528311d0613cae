/* Prints the line that cordon --doctor gets from cgroup_describe. */
#include <stdio.h>

#include "base/program.h"
#include "cgroup/cgroup.h"

int main(void)
{
    struct error error;
    if (program_start("describe-limits", &error) < 0)
        return refuse(&error);
    AUTO_TEXT struct text line = {0};
    bool complete = cgroup_describe(&line);
    puts(text_string(&line));
    return finish_output(complete ? 0 : EXIT_DENIED);
}
