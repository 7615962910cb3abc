# Builds the verifier and libsodium for rv32imc, the ESP32-C3's instruction set.
# A program's Makefile includes this file, compiles with $(RV_CC) $(RV_CFLAGS),
# and depends on and links $(RV_LIBS). libsodium calls sodium_misuse(), which the
# program defines, only from functions that the verifier does not use.

FIRMWARE := $(abspath $(dir $(lastword $(MAKEFILE_LIST))))
BUILD ?= $(FIRMWARE)/build
SODIUM := $(BUILD)/libsodium

STRICT := -std=c99 -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wvla -Wcast-qual -Wstrict-prototypes -Werror
SOURCES := $(wildcard $(FIRMWARE)/src/*.c)
HEADERS := $(wildcard $(FIRMWARE)/include/*.h $(FIRMWARE)/src/*.h)

RV := riscv64-unknown-elf-
RV_CC := $(RV)gcc
# -misa-spec=2.2 admits CSR instructions and still selects the rv32im libc.
# -Os is both smaller and faster than -O2 here.
RV_TARGET := -march=rv32imc -misa-spec=2.2 -mabi=ilp32 -Os -ffunction-sections -fdata-sections --specs=picolibc.specs
RV_CFLAGS := $(RV_TARGET) $(STRICT) -I$(FIRMWARE)/include -isystem $(SODIUM)/include
RV_LIBS := $(BUILD)/rv32/libsequester.a $(BUILD)/rv32/libsodium.a

SODIUM_SOURCES := crypto_sign/ed25519/ref10/open.c crypto_sign/ed25519/ref10/sign.c \
	crypto_sign/ed25519/ref10/keypair.c crypto_core/ed25519/ref10/ed25519_ref10.c crypto_hash/sha256/cp/hash_sha256_cp.c \
	crypto_hash/sha512/cp/hash_sha512_cp.c crypto_verify/sodium/verify.c sodium/utils.c

# The includer's first target stays its default one.
includer_goal := $(.DEFAULT_GOAL)
.DELETE_ON_ERROR:

$(SODIUM)/LICENSE: $(FIRMWARE)/fetch-libsodium
	$< $(SODIUM)
	touch $@

$(BUILD)/rv32/sodium/%.o: $(SODIUM)/LICENSE $(FIRMWARE)/rules.mk
	@mkdir -p $(@D)
	$(RV_CC) $(RV_TARGET) -DCONFIGURED=1 -DNATIVE_LITTLE_ENDIAN -fcallgraph-info=su -I$(SODIUM)/include/sodium -c $(SODIUM)/$*.c -o $@

$(BUILD)/rv32/src/%.o: $(FIRMWARE)/src/%.c $(HEADERS) $(SODIUM)/LICENSE $(FIRMWARE)/rules.mk
	@mkdir -p $(@D)
	$(RV_CC) $(RV_CFLAGS) -fcallgraph-info=su -c $< -o $@

$(BUILD)/rv32/libsodium.a: $(SODIUM_SOURCES:%.c=$(BUILD)/rv32/sodium/%.o)
$(BUILD)/rv32/libsequester.a: $(SOURCES:$(FIRMWARE)/%.c=$(BUILD)/rv32/%.o)
$(RV_LIBS):
	rm -f $@
	$(RV)ar rcsD $@ $^

.DEFAULT_GOAL := $(includer_goal)
