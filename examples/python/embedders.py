"""embedders.py BUDGET FOLDER...: an embedding model for each tenant, with sentence-transformers."""

import sys
from functools import partial

import tenure
from sentence_transformers import SentenceTransformer  # type: ignore[import-not-found]

budget, *folders = sys.argv[1:]

with tenure.Models(budget=budget) as models:
    for folder in folders:
        models.add(folder, load=partial(SentenceTransformer, folder, device="cpu"), file=folder)

    for folder in folders * 2:
        with models.lease(folder, timeout=30) as model:
            print(len(model.encode("more models than fit")))

    print(models.stats().evictions, "evictions")
