find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)
tenure_layer(record tenure_base ZLIB::ZLIB)
target_include_directories(tenure_record SYSTEM PUBLIC "${PROTOZERO_INCLUDE_DIR}")
