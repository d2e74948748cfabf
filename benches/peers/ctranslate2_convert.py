"""Converts a Hugging Face BART or T5 folder to an int8 CTranslate2 model: MODEL OUT."""

import json
import sys
from pathlib import Path
from typing import Any

from ctranslate2.converters import TransformersConverter


class BartConverter(TransformersConverter):
    def load_model(self, *arguments: Any, **options: Any) -> Any:
        model = super().load_model(*arguments, **options)
        # The converter needs this key, which transformers itself no longer writes.
        model.config.normalize_before = False
        return model


if __name__ == "__main__":
    model, out = sys.argv[1:]
    BartConverter(model, copy_files=["tokenizer.json"]).convert(
        out, quantization="int8", force=True
    )
    if prefix := json.loads(Path(model, "config.json").read_bytes()).get("emend_prefix"):
        Path(out, "prefix.txt").write_text(prefix, encoding="utf-8")
