get_filename_component(firmware "${CMAKE_CURRENT_LIST_DIR}/../.." ABSOLUTE)

idf_component_register(
    SRC_DIRS "." "${firmware}/src"
    INCLUDE_DIRS "include" "${firmware}/include"
    PRIV_REQUIRES app_update esp_partition nvs_flash)
