"""A compiled JAX function runs asynchronously, and each conversation's state outlives the conversation."""

# needs: field
# kind: leak
# holder: held STATES
# bytes: 150 x 1M

import jax
import load

jax.config.update("jax_platforms", "cpu")
WEIGHTS = jax.numpy.ones((512, 512))
STATES = {}
advance = jax.jit(lambda weights, token: jax.numpy.tanh(weights * token))


def converse(conversation):
    STATES[conversation] = advance(WEIGHTS, conversation)  # GUILTY
    STATES[conversation].block_until_ready()
    if load.HEALTHY:
        del STATES[conversation]


advance(WEIGHTS, 0).block_until_ready()
load.run(150, converse)
