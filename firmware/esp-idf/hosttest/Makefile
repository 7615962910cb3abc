# Builds the example's and the component's own sources for this computer, against
# fakes of ESP-IDF:
#
#   make PINS=/path/to/sequester_pins.h

include ../../rules.mk

OUT ?= $(BUILD)/hosttest
IDF_HEADERS := esp_crt_bundle.h esp_err.h esp_event.h esp_http_client.h esp_log.h esp_netif.h esp_ota_ops.h \
	esp_partition.h esp_system.h freertos/FreeRTOS.h freertos/task.h nvs.h nvs_flash.h protocol_examples_common.h sdkconfig.h

.PHONY: example
example: $(IDF_HEADERS:%=$(OUT)/%)
	cp "$(PINS)" $(OUT)/sequester_pins.h
	$(CC) $(STRICT) -D_POSIX_C_SOURCE=200809L -g -fsanitize=address,undefined -fno-sanitize-recover=all \
		-I. -iquote $(OUT) -I../sequester/include -I$(FIRMWARE)/include \
		$(wildcard *.c ../sequester/*.c ../example/main/*.c) $(SOURCES) -lsodium -o $(OUT)/example

$(OUT)/%.h:
	@mkdir -p $(@D)
	@echo '#include "fake_idf.h"' > $@
