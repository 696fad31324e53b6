tenure_sources(sources)
tenure_take(formats sources "/report/formats/")
tenure_take(text formats "/text\\.cpp$")
# All that it takes to print the text report.
tenure_part(analysis SOURCES ${sources} ${text}
            LINK tenure_record tenure_engines nlohmann_json::nlohmann_json PkgConfig::libdw ${IBERTY_LIBRARY})
target_include_directories(tenure_analysis SYSTEM PRIVATE "${IBERTY_INCLUDE_DIR}")
tenure_optimise_lightly(tenure_analysis)
tenure_part(report SOURCES ${formats} LINK tenure_analysis)
# Its Json is another type than that of json.cpp.
tenure_apart(formats/html.cpp)

file(GLOB page_files CONFIGURE_DEPENDS page/*)
set_source_files_properties(formats/page_files.S PROPERTIES OBJECT_DEPENDS "${page_files}"
                            COMPILE_OPTIONS "-Wa,-I${CMAKE_CURRENT_SOURCE_DIR}/page")
