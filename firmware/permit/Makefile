# Builds the permit program around a header from `sequester device header --permits`,
# and a file of 32 random bytes, from which the device's key is derived:
#
#   make PINS=/path/to/sequester_pins.h SEED=/path/to/device.seed
#
# The images hold that secret, so only their owner may enter OUT.

include ../rules.mk

OUT ?= $(BUILD)/permit
PROGRAM := main.c nonce.c seed.S
# An answer has room for a whole request in hex.
DEFINES := -DFRAME_MAX_ANSWER=4608u -DSEED_FILE='"$(OUT)/seed"'

include ../serial/program.mk

$(OUT)/esp32c3.elf $(OUT)/esp32c3-ram.elf: esp32c3.c $(OUT)/seed
$(OUT)/virt.elf: virt.c $(OUT)/seed

$(OUT)/seed: always
	@test -f "$(SEED)" && test $$(wc -c < "$(SEED)") -eq 32 && test $$(od -An -v -tx1 -w1 "$(SEED)" | sort -u | wc -l) -gt 1 || \
		{ echo 'Set SEED to the absolute path of a file from `head -c 32 /dev/urandom`, a new one for each device.' >&2; exit 2; }
	@mkdir -p $(@D) && chmod 700 $(@D)
	@cmp -s "$(SEED)" $@ || cp "$(SEED)" $@
