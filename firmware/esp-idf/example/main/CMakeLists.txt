if(NOT EXISTS "${CMAKE_CURRENT_LIST_DIR}/sequester_pins.h")
    message(FATAL_ERROR "Write the pins first: sequester device header ... --out main/sequester_pins.h")
endif()

idf_component_register(SRCS "main.c" "download.c" INCLUDE_DIRS ".")
