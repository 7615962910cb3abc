# Builds the serial program around a header from `sequester device header`:
#
#   make PINS=/path/to/sequester_pins.h

include ../rules.mk

OUT ?= $(BUILD)/serial
PROGRAM := main.c

include program.mk
