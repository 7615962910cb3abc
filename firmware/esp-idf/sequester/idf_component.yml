version: "0.1.0"
description: Installs an over-the-air image only with a Sequester receipt that authorizes it
dependencies:
  idf: ">=5.4"
  espressif/libsodium: "^1.0.20"
