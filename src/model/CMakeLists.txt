tenure_layer(model tenure_base nlohmann_json::nlohmann_json)
