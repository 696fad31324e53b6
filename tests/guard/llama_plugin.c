#include <llama.h>

int context_length(struct llama_context* context) { return (int)llama_n_ctx(context) + 1; } /* plugin */
