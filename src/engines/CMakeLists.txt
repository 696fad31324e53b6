# Part of the agent, which defines what watcher.hpp declares.
tenure_layer(engines tenure_record)
