/* Prints what the C verifier makes of each file, under the generated pins. */
#include <stdio.h>

#include "sequester_pins.h"

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        static uint8_t data[SEQUESTER_MAX_FILE_SIZE];
        FILE *file = fopen(argv[i], "rb");
        if (file == NULL) {
            return 1;
        }
        size_t size = fread(data, 1, sizeof data, file);
        fclose(file);
        sequester_receipt receipt;
        puts(sequester_result_name(sequester_verify(&sequester_pinned.trust, data, size, &receipt)));
    }
    return 0;
}
