"""write_encoders.py FOLDER MEGABYTES...: BERT encoders with random weights, in the form of sentence-transformers."""

import json
import string
import sys
from pathlib import Path

import transformers

LAYER_MEGABYTES = 3
WORDS = [
    "[PAD]",
    "[UNK]",
    "[CLS]",
    "[SEP]",
    "[MASK]",
    *(f"{mark}{one}" for mark in ("", "##") for one in string.ascii_lowercase),
]
MODULES = [("", "Transformer"), ("pooling", "Pooling")]

for index, size in enumerate(map(int, sys.argv[2:])):
    folder = Path(sys.argv[1]) / f"encoder{index}"
    (folder / "pooling").mkdir(parents=True, exist_ok=True)
    (folder / "vocab.txt").write_text("\n".join(WORDS))
    shape = {"hidden_size": 256, "intermediate_size": 1024, "num_attention_heads": 4, "max_position_embeddings": 64}
    config = transformers.BertConfig(vocab_size=len(WORDS), num_hidden_layers=size // LAYER_MEGABYTES, **shape)
    transformers.BertModel(config).save_pretrained(folder)
    transformers.BertTokenizerFast(str(folder / "vocab.txt"), model_max_length=64).save_pretrained(folder)
    (folder / "pooling/config.json").write_text(json.dumps({"word_embedding_dimension": 256}))
    modules = [
        {"idx": at, "name": str(at), "path": path, "type": f"sentence_transformers.models.{kind}"}
        for at, (path, kind) in enumerate(MODULES)
    ]
    (folder / "modules.json").write_text(json.dumps(modules))
