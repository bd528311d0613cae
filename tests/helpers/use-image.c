/*
 * Drives store/images.h as a sandbox would:
 *
 *     use-image list
 *     use-image directory|ext4 missing|always|never IMAGE [COMMAND]...
 *     use-image save IMAGE NAME UPPER [LEFT-OUT]...
 *
 * The second prints the path, the digest and the settings, or runs COMMAND while it holds the
 * image.
 */
#include <stdio.h>

#include "base/program.h"
#include "base/tool.h"
#include "store/images.h"

static int use(char **words, struct stored_image *image, struct error *error)
{
    AUTO_STRLIST struct strlist rest = {0};
    struct image_request request = {.reference = words[1]};
    if (str_equal(words[0], "save")) {
        strlist_add_all(&rest, words + 4);
        if (stored_image_check_name(words[2], error) < 0 ||
            stored_image_open(&request, image, error) < 0)
            return -1;
        return stored_image_save(image, words[3], &rest, words[2], NULL, error);
    }
    request.reference = words[2];
    request.form = str_equal(words[0], "ext4") ? IMAGE_EXT4 : IMAGE_DIRECTORY;
    if (pull_policy_parse(words[1], &request.pull, error) < 0 ||
        stored_image_open(&request, image, error) < 0)
        return -1;
    strlist_add_all(&rest, words + 3);
    if (rest.count > 0)
        return tool_run(&rest, -1, error);
    printf("%s\n%s\n", image->path, image->digest);
    for (size_t i = 0; i < image->settings.length; i++)
        putchar(image->settings.data[i] ? image->settings.data[i] : ';');
    return 0;
}

int main(int argc, char **argv)
{
    struct error error;
    struct stored_image image = {0};
    AUTO_TEXT struct text table = {0};
    if (program_start("use-image", &error) < 0)
        return refuse(&error);
    const int status =
        argc < 4 ? stored_images_list(&table, &error) : use(argv + 1, &image, &error);
    stored_image_close(&image);
    fputs(text_string(&table), stdout);
    if (status < 0)
        return *error.text ? refuse(&error) : EXIT_REFUSED;
    return finish_output(status);
}
