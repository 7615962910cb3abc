# Builds and tests the C verifier. Everything is written to build/.

include rules.mk

FUZZ_TIME := 10s
GO_TEST := cd $(FIRMWARE)/test && go test -count=1 -tags firmware
# Left alone, Go spends a short run on shrinking its first new input.
GO_FUZZ = $(GO_TEST) -run '^$$' -fuzztime $(FUZZ_TIME) -fuzzminimizetime 20x -fuzz

RUNNER := $(FIRMWARE)/test/runner
COMMON := $(SOURCES) $(HEADERS) $(wildcard $(RUNNER)/*.h) $(FIRMWARE)/Makefile $(FIRMWARE)/rules.mk
CALLS := $(RUNNER)/runner.c $(RUNNER)/permit_call.c
SERVER := $(CALLS) $(RUNNER)/serve.c
SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all \
	-Wl,--wrap=crypto_hash_sha256_update,--wrap=crypto_sign_ed25519_verify_detached,--wrap=crypto_sign_ed25519_detached
HOST_LINK = $(STRICT) -I$(FIRMWARE)/include $(filter %.c,$^) -lsodium -o $@

HOST_PROGRAMS := $(addprefix $(BUILD)/host/,gcc clang sanitized fuzz_request fuzz_statement fuzz_permit nonce)
RV_PROGRAMS := $(BUILD)/rv32/runner.elf $(BUILD)/rv32/footprint.elf $(BUILD)/rv32/permit-footprint.elf

.PHONY: all rv32 test fuzz clean

all: $(HOST_PROGRAMS) rv32

rv32: $(RV_PROGRAMS)

test: all
	$(GO_TEST) .

fuzz: all
	$(GO_TEST) -timeout 0 -run TestLibFuzzer . -libfuzzer-time $(FUZZ_TIME)
	$(GO_FUZZ) FuzzGoAndCAgreeOnFiles .
	$(GO_FUZZ) FuzzGoAndCAgreeOnSignedParts .

clean:
	rm -rf $(BUILD)

$(HOST_PROGRAMS): $(COMMON) | $(BUILD)/host
$(BUILD)/host:
	mkdir -p $@

$(BUILD)/host/gcc $(BUILD)/host/clang: $(SERVER) $(RUNNER)/host.c
	$(@F) -O2 $(HOST_LINK)

$(BUILD)/host/sanitized: $(SERVER) $(RUNNER)/host.c $(RUNNER)/bounds.c
	clang $(SANITIZE) $(HOST_LINK)

$(BUILD)/host/nonce: $(RUNNER)/nonce_main.c $(FIRMWARE)/permit/nonce.c $(RUNNER)/bounds.c
	clang $(SANITIZE) $(HOST_LINK)

$(BUILD)/host/fuzz_request: $(CALLS)
$(BUILD)/host/fuzz_%: $(RUNNER)/fuzz_%.c $(RUNNER)/bounds.c
	clang $(SANITIZE) -fsanitize=fuzzer -DFUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION $(HOST_LINK)

$(BUILD)/rv32/runner.elf: $(SERVER) $(FIRMWARE)/qemu/main.c $(RV_LIBS) $(COMMON)
	$(RV_CC) $(RV_CFLAGS) --oslib=semihost --crt0=semihost -Wl,--gc-sections \
		-Wl,--defsym=__flash=0x80000000,--defsym=__flash_size=0x200000 \
		-Wl,--defsym=__ram=0x80200000,--defsym=__ram_size=0x200000,--defsym=__stack_size=0x8000 \
		$(SERVER) $(FIRMWARE)/qemu/main.c $(RV_LIBS) -o $@

# Every function of one header and all that they pull in, libc included, and nothing else.
$(BUILD)/rv32/footprint.elf: FUNCTIONS := /sequester_permit_/d
$(BUILD)/rv32/permit-footprint.elf: FUNCTIONS := /sequester_permit_\|sequester_result_name/!d
$(BUILD)/rv32/footprint.elf $(BUILD)/rv32/permit-footprint.elf: $(RV_LIBS) $(COMMON)
	$(RV_CC) $(RV_TARGET) -nostartfiles -Wl,--gc-sections,--entry=sequester_result_name,--defsym=__flash_size=0x200000 \
		$$($(RV)nm -g --defined-only $< | sed -n '$(FUNCTIONS); s/.* T sequester_/-u sequester_/p') $(RV_LIBS) -o $@
