dependencies:
  espressif/libsodium: "^1.0.20"
  protocol_examples_common:
    path: ${IDF_PATH}/examples/common_components/protocol_examples_common
