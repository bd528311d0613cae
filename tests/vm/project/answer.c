#include <stdio.h>

int main(void)
{
    return printf("6 * 7 = %d\n", 6 * 7) < 0;
}
