# Builds the serial program around a header from `sequester device header`:
#
#   make PINS=/path/to/sequester_pins.h
#
#   esp32c3.bin      for direct boot
#   esp32c3-ram.elf  for esptool to make an ordinary image of
#   virt.bin         for `make qemu`

include ../rules.mk

OUT ?= $(BUILD)/serial
PROGRAM := start.S main.c frame.c
NEEDS := $(PROGRAM) $(wildcard *.h *.ld) $(HEADERS) $(OUT)/sequester_pins.h $(RV_LIBS) Makefile
LINK = $(RV_CC) $(RV_CFLAGS) -I. -I$(OUT) -nostartfiles -Wl,--gc-sections,--fatal-warnings \
	-T $< $(word 2,$^) $(PROGRAM) $(RV_LIBS) -o $@

.PHONY: all qemu always

all: $(OUT)/esp32c3.bin $(OUT)/esp32c3-ram.elf $(OUT)/virt.bin

# Compared by content, since other pins may well be in an older file.
$(OUT)/sequester_pins.h: always
	@test -f "$(PINS)" || { echo 'Set PINS to the absolute path of a header from `sequester device header`.' >&2; exit 2; }
	@mkdir -p $(@D)
	@cmp -s "$(PINS)" $@ || cp "$(PINS)" $@

$(OUT)/esp32c3.elf: esp32c3/direct.ld esp32c3/board.c $(NEEDS)
	$(LINK)

$(OUT)/esp32c3-ram.elf: esp32c3/ram.ld esp32c3/board.c $(NEEDS)
	$(LINK)

$(OUT)/virt.elf: virt/direct.ld virt/board.c $(NEEDS)
	$(LINK)

$(OUT)/%.bin: $(OUT)/%.elf
	$(RV)objcopy -O binary $< $@

qemu: $(OUT)/virt.bin
	./virt/run $< pty
