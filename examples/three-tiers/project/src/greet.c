#include <stdio.h>
#include <string.h>

#include "../vendor/greeting.h"

int main(int argc, char **argv)
{
    char greeting[sizeof GREETING];
    strcpy(greeting, GREETING);
    return printf("%s, %s\n", greeting, argc > 1 ? argv[1] : "you") < 0;
}
