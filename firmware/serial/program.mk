# Links a bare-metal program in three forms, around a header of pins:
#
#   esp32c3.bin      for direct boot
#   esp32c3-ram.elf  for esptool to make an ordinary image of
#   virt.bin         for `make qemu`
#
# The includer sets OUT and PROGRAM, and may set DEFINES. A form also links any
# source that the includer makes a prerequisite of it.

SERIAL := $(FIRMWARE)/serial
NEEDS := $(SERIAL)/start.S $(SERIAL)/frame.c $(SERIAL)/serve.c $(PROGRAM) $(HEADERS) $(OUT)/sequester_pins.h $(RV_LIBS) \
	$(wildcard *.h $(SERIAL)/*.h $(SERIAL)/*.ld) $(MAKEFILE_LIST)
LINK = $(RV_CC) $(RV_CFLAGS) $(DEFINES) -I$(SERIAL) -I$(OUT) -nostartfiles -Wl,--gc-sections,--fatal-warnings \
	-L$(SERIAL) -T $< $(filter %.S %.c,$^) $(RV_LIBS) -o $@

.PHONY: all qemu always

all: $(OUT)/esp32c3.bin $(OUT)/esp32c3-ram.elf $(OUT)/virt.bin

# Compared by content, since other pins may well be in an older file.
$(OUT)/sequester_pins.h: always
	@test -f "$(PINS)" || { echo 'Set PINS to the absolute path of a header from `sequester device header`.' >&2; exit 2; }
	@mkdir -p $(@D)
	@cmp -s "$(PINS)" $@ || cp "$(PINS)" $@

$(OUT)/esp32c3.elf: $(SERIAL)/esp32c3/direct.ld $(SERIAL)/esp32c3/board.c $(NEEDS)
	$(LINK)

$(OUT)/esp32c3-ram.elf: $(SERIAL)/esp32c3/ram.ld $(SERIAL)/esp32c3/board.c $(NEEDS)
	$(LINK)

$(OUT)/virt.elf: $(SERIAL)/virt/direct.ld $(SERIAL)/virt/board.c $(NEEDS)
	$(LINK)

$(OUT)/%.bin: $(OUT)/%.elf
	$(RV)objcopy -O binary $< $@

qemu: $(OUT)/virt.bin
	$(SERIAL)/virt/run $< pty
