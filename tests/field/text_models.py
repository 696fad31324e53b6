"""Writes a tokenizer with MiniLM's vocabulary, and a one-layer encoder with random weights that uses it."""

import sys
from importlib import import_module
from pathlib import Path


def write_encoder(folder: Path, vocabulary: Path) -> None:
    transformers = import_module("transformers")  # slow to import, and not where the linters run
    tokenizer = transformers.BertTokenizerFast(str(vocabulary), model_max_length=256)
    shape = {"hidden_size": 128, "intermediate_size": 128, "num_hidden_layers": 1, "num_attention_heads": 1}
    transformers.BertModel(transformers.BertConfig(vocab_size=len(tokenizer), **shape)).save_pretrained(folder)
    tokenizer.save_pretrained(folder)


if __name__ == "__main__":
    models, minilm = map(Path, sys.argv[1:])
    stamp, script = models / "text_models.stamp", Path(__file__).read_text()
    if not stamp.exists() or stamp.read_text() != script:
        write_encoder(models / "encoder", minilm / "vocab.txt")
        (models / "minilm.onnx").unlink(missing_ok=True)
        (models / "minilm.onnx").symlink_to(minilm / "model.onnx")
        stamp.write_text(script)
